import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

import hans_npu
from flat_cases import FINITE_KINDS, matrix
from hans_npu import _core
from hans_npu.ops import _panels
from product_cases import assert_only_reordered, in_float64


def layer(batch, rows, columns, kind="mixed"):
    weight = matrix(kind, (rows, columns), 1)
    x, bias = matrix("normal", (batch, columns), 2), matrix("normal", (1, rows), 3)[0]
    return x * 50, weight, bias, hans_npu.compress(weight, codec="flat")


@pytest.mark.parametrize("kind", FINITE_KINDS)
@given(
    st.sampled_from([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 16, 17, 33, 50, 150, 300]),
    st.sampled_from([0, 1, 15, 16, 17, 48, 70]),
    st.sampled_from([0, 1, 63, 64, 100, 256, 576, 1031]),
    st.booleans(),
)
def test_every_path_agrees_with_float64(kind, batch, rows, columns, biased):
    x, weight, bias, compressed = layer(batch, rows, columns, kind)
    bias = bias if biased else None
    for path in hans_npu.cpu.paths():
        with hans_npu.cpu.force_path(path):
            assert_only_reordered(hans_npu.linear(x, compressed, bias), x, weight, bias)


@pytest.mark.parametrize("batch", [1, 4, 12, 40])
def test_it_is_no_further_from_float64_than_torch(cpu_path, batch):
    x, weight, bias, compressed = layer(batch, 128, 4096, "normal")
    exact = in_float64(x, weight, bias)
    ours = (hans_npu.linear(x, compressed, bias) - exact).norm()
    # Where both round the same sums to 16 bits, a near tie can fall either way.
    assert ours <= (F.linear(x, weight, bias) - exact).norm() * 1.001


@pytest.mark.parametrize("has_gemm", [False, True])
def test_panels_above_the_fused_batch(monkeypatch, has_gemm):
    monkeypatch.setattr(_panels, "PANEL_BYTES", 30000 // torch.get_num_threads())
    monkeypatch.setattr(_panels, "_has_gemm", lambda dtype: has_gemm)
    x, weight, bias, compressed = layer(40, 150, 200)
    with hans_npu.cpu.force_path("scalar"):
        assert len(x) > _core.flat_most_fused_batch()
        assert_only_reordered(hans_npu.linear(x, compressed, bias), x, weight, bias)


@pytest.mark.parametrize("exact", [False, True])
def test_on_every_backend(backend, exact):
    x, weight, bias, compressed = layer(6, 70, 300)
    x = x.view(2, 3, 300)
    there = x.to(backend.device), compressed.to(backend.device), bias.to(backend.device)
    with backend.active():
        result = hans_npu.linear(*there, exact)
    assert_only_reordered(result, x, weight, bias)
    assert not exact or torch.equal(result, F.linear(there[0], weight.to(backend.device), there[2]))


@pytest.mark.parametrize("batch", [1, 5, 20])
@pytest.mark.parametrize("columns", [33, 64, 300])
def test_special_values_stay_in_their_rows(cpu_path, batch, columns):
    weight = torch.ones(20, columns, dtype=torch.bfloat16)
    weight[1, 0], weight[2, -1], weight[4], weight[17, 3] = torch.nan, -torch.inf, 0, torch.inf
    x = torch.full((batch, columns), 8, dtype=torch.bfloat16)
    x[-1, 7] = torch.inf if batch > 1 else 8
    result = hans_npu.linear(x, hans_npu.compress(weight, codec="flat"))
    expected = in_float64(x, weight).bfloat16()
    torch.testing.assert_close(result, expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("batch", [1, 5])
def test_a_tiny_weight_that_meets_a_huge_input(cpu_path, batch):
    """An exception must replace its value: subtracting the wrong one afterwards loses the rest."""
    weight = torch.ones(16, 256, dtype=torch.bfloat16)
    x = torch.ones(batch, 256, dtype=torch.bfloat16)
    weight[:, 9], x[:, 9] = 2.0**-100, 2.0**100
    assert (hans_npu.linear(x, hans_npu.compress(weight, codec="flat")) == 256).all()


@pytest.mark.parametrize("batch", [2, 12])
def test_threads_strides_and_the_dispatcher_do_not_change_the_result(cpu_path, batch):
    x, _, bias, compressed = layer(batch, 301, 700)
    before, expected = torch.get_num_threads(), hans_npu.linear(x, compressed, bias)
    assert torch.equal(hans_npu.linear(x.T.contiguous().T, compressed, bias), expected)
    assert torch.equal(hans_npu.linear(torch._neg_view(-x), compressed, bias), expected)
    assert torch.equal(torch.ops.hans.flat_linear(x, compressed.payload, 301, bias), expected)
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            assert torch.equal(hans_npu.linear(x, compressed, bias), expected)
    finally:
        torch.set_num_threads(before)


@pytest.mark.parametrize("exact", [False, True])
def test_gradients_reach_x_and_bias(backend, exact):
    x, weight, bias, compressed = (t.to(backend.device) for t in layer(3, 50, 100, "normal"))
    inputs, grad = (x.requires_grad_(), bias.requires_grad_()), matrix("normal", (3, 50))
    with backend.active():
        result = hans_npu.linear(x, compressed, bias, exact)
        ours = torch.autograd.grad(result, inputs, grad.to(x.device))
    theirs = torch.autograd.grad(F.linear(x, weight, bias), inputs, grad.to(x.device))
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("codec", ["dense", "flat"])
def test_whatever_watches_operators_sees_the_product(codec):
    x, weight, bias, _ = layer(2, 20, 128, "normal")
    compressed = hans_npu.compress(weight, codec=codec)

    def product(x):
        return hans_npu.linear(x, compressed, bias)

    expected, other = product(x), x.flip(0)
    assert torch.equal(torch.fx.experimental.proxy_tensor.make_fx(product)(other)(x), expected)
    assert torch.equal(torch.compile(product, fullgraph=True, backend="aot_eager")(x), expected)
    with torch.autograd.forward_ad.dual_level():
        dual = product(torch.autograd.forward_ad.make_dual(other, x))
        tangent = torch.autograd.forward_ad.unpack_dual(dual).tangent
    assert torch.equal(tangent, hans_npu.linear(x, compressed))
    with torch.autocast("cpu", torch.float16):
        assert product(x).dtype == torch.float16


def test_opcheck():
    x, _, bias, compressed = layer(2, 20, 70, "normal")
    arguments = (x.requires_grad_(), compressed.payload, 20, bias.requires_grad_())
    torch.library.opcheck(torch.ops.hans.flat_linear.default, arguments)


@pytest.mark.parametrize("batch", [1, 20])
def test_a_damaged_weight_raises(backend, batch):
    x, _, _, compressed = layer(batch, 40, 128)
    compressed.payload[39] = 7
    with backend.active(), pytest.raises(hans_npu.CorruptDataError):
        hans_npu.linear(x.to(backend.device), compressed.to(backend.device))
