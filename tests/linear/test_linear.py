import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

import hans_npu
from dense_cases import bytes_of, make
from hans_npu.ops import _panels
from product_cases import assert_only_reordered, in_float64

DTYPES = [torch.bfloat16, torch.float16, torch.float32]


def layer(batch, rows, columns, dtype, seed=0):
    x = make("weights", (*batch, columns), dtype, seed)
    weight = make("columns", (rows, columns), dtype, seed + 1) / 16
    return x, weight, make("weights", (rows,), dtype, seed + 2)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@given(
    st.sampled_from([(), (1,), (2,), (3,), (4,), (2, 3), (15,), (17,), (0,), (5, 9)]),
    st.sampled_from([0, 1, 3, 4, 70, 301]),
    st.sampled_from([0, 1, 31, 32, 64, 100, 576, 1031, 2112]),
    st.booleans(),
)
def test_every_path_agrees_with_float64(dtype, batch, rows, columns, biased):
    x, weight, bias = layer(batch, rows, columns, dtype)
    bias = bias if biased else None
    compressed = hans_npu.compress(weight)
    for path in hans_npu.cpu.paths():
        with hans_npu.cpu.force_path(path):
            assert_only_reordered(hans_npu.linear(x, compressed, bias), x, weight, bias)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("batch", [1, 4])
def test_a_table_fitted_to_rows_of_another_length(cpu_path, dtype, batch):
    x, weight, _ = layer((batch,), 40, 1216, dtype)
    table = hans_npu.dense.fit_table(make("columns", (2000, 192), dtype))
    assert table[0] == 3  # Its offsets repeat every 192 values.
    assert_only_reordered(hans_npu.linear(x, hans_npu.compress(weight, table=table)), x, weight)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("batch", [1, 4, 12])
def test_fused_is_no_further_from_float64_than_torch(cpu_path, dtype, batch):
    x, weight, bias = layer((batch,), 512, 4096, dtype)
    exact = in_float64(x, weight, bias)
    ours = (hans_npu.linear(x, hans_npu.compress(weight), bias) - exact).norm()
    # Where both round the same sums to 16 bits, a near tie can fall either way.
    assert ours <= (F.linear(x, weight, bias) - exact).norm() * 1.001


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize(("batch", "biased"), [(1, True), (20, False), (20, True)])
def test_panels_on_every_backend(backend, monkeypatch, dtype, batch, biased):
    monkeypatch.setattr(_panels, "PANEL_BYTES", 30000 // torch.get_num_threads())
    monkeypatch.setattr(_panels, "DEVICE_PANEL_BYTES", 30000)
    x, weight, bias = layer((batch,), 150, 200, dtype)
    bias = bias if biased else None
    compressed = hans_npu.compress(weight).to(backend.device)
    with backend.active():
        result = hans_npu.linear(
            x.to(backend.device), compressed, bias.to(backend.device) if biased else None
        )
    assert_only_reordered(result, x, weight, bias)


@pytest.mark.parametrize("codec", ["dense", "hans"])
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_exact_gives_torchs_bits(backend, codec, dtype):
    x, weight, bias = (t.to(backend.device) for t in layer((2, 3), 70, 300, dtype))
    with backend.active():
        result = hans_npu.linear(x, hans_npu.compress(weight, codec), bias, exact=True)
    assert bytes_of(result) == bytes_of(F.linear(x, weight, bias))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("columns", [33, 64])
def test_special_values_stay_in_their_rows(cpu_path, dtype, columns):
    weight = torch.ones(6, columns, dtype=dtype)
    weight[1, 0], weight[2, -1], weight[4] = torch.nan, -torch.inf, 0
    weight[4, 7] = torch.finfo(dtype).tiny / 4
    x = torch.full((2, columns), 8, dtype=dtype)
    result = hans_npu.linear(x, hans_npu.compress(weight))
    torch.testing.assert_close(
        result, in_float64(x, weight).to(dtype), rtol=0, atol=0, equal_nan=True
    )


@pytest.mark.parametrize(("in_x", "in_weight"), [(-130, 100), (100, -130), (-65, -65)])
def test_subnormal_factors_and_products_count(cpu_path, in_x, in_weight):
    x = torch.full((1, 128), 2.0**in_x, dtype=torch.bfloat16)
    weight = torch.full((8, 128), 2.0**in_weight, dtype=torch.bfloat16)
    result = hans_npu.linear(x, hans_npu.compress(weight))
    assert result.tolist() == [[128 * 2.0 ** (in_x + in_weight)] * 8]


@pytest.mark.parametrize("columns", [2500, 2496])
def test_threads_and_strides_do_not_change_the_result(cpu_path, columns):
    x, weight, _ = layer((3,), 1001, columns, torch.float32)
    compressed, before = hans_npu.compress(weight), torch.get_num_threads()
    expected = hans_npu.linear(x, compressed)
    assert torch.equal(hans_npu.linear(x.T.contiguous().T, compressed), expected)
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            assert torch.equal(hans_npu.linear(x, compressed), expected)
    finally:
        torch.set_num_threads(before)


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("wanted", [(True, True), (True, False), (False, True)])
def test_gradients_reach_x_and_bias(backend, monkeypatch, exact, wanted):
    monkeypatch.setattr(_panels, "PANEL_BYTES", 9000 // torch.get_num_threads())
    x, weight, bias = (t.to(backend.device) for t in layer((2, 3), 50, 100, torch.float32))
    inputs = [t.requires_grad_() for t, wants in zip((x, bias), wanted, strict=True) if wants]
    with backend.active():
        loss = hans_npu.linear(x, hans_npu.compress(weight), bias, exact).square().sum()
        ours = torch.autograd.grad(loss, inputs)
    theirs = torch.autograd.grad(F.linear(x, weight, bias).square().sum(), inputs)
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-4)


def test_second_and_forward_derivatives(monkeypatch):
    monkeypatch.setattr(_panels, "PANEL_BYTES", 100 // torch.get_num_threads())
    x, weight, bias = layer((2,), 9, 8, torch.float32)
    compressed = hans_npu.compress(weight)
    results = []
    for f in (lambda x: hans_npu.linear(x, compressed, bias), lambda x: F.linear(x, weight, bias)):
        hessian = torch.autograd.functional.hessian(lambda x, f=f: f(x).square().sum(), x)
        with torch.autograd.forward_ad.dual_level():
            dual = f(torch.autograd.forward_ad.make_dual(x, x.flip(0)))
            results.append((hessian, torch.autograd.forward_ad.unpack_dual(dual).tangent))
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
def test_autocast_applies_as_to_torchs_linear(dtype):
    x, weight, bias = layer((3,), 20, 40, torch.float32)
    weight = weight.to(dtype)
    with torch.autocast("cpu", torch.bfloat16):
        result = hans_npu.linear(x, hans_npu.compress(weight), bias, exact=True)
        assert torch.equal(result, F.linear(x, weight, bias))


@pytest.mark.parametrize("batch", [2, 20])
def test_opcheck_and_compile(batch):
    x, weight, bias = layer((batch,), 20, 40, torch.bfloat16)
    compressed = hans_npu.compress(weight)
    arguments = (x.requires_grad_(), compressed.payload, 20, bias.requires_grad_())
    torch.library.opcheck(torch.ops.hans.dense_linear.default, arguments)
    compiled = torch.compile(hans_npu.linear, fullgraph=True, backend="aot_eager")
    assert torch.equal(compiled(x, compressed, bias), hans_npu.linear(x, compressed, bias))


def test_bad_arguments_are_named():
    x, weight, bias = layer((2,), 5, 8, torch.bfloat16)
    compressed = hans_npu.compress(weight)
    with pytest.raises(TypeError, match="CompressedTensor"):
        hans_npu.linear(x, weight)
    with pytest.raises(ValueError, match=r"\(2, 7\).*\(5, 8\)"):
        hans_npu.linear(x[:, :7], compressed)
    with pytest.raises(ValueError, match=r"x must be torch\.bfloat16"):
        hans_npu.linear(x.half(), compressed)
    with pytest.raises(ValueError, match="bias must be"):
        hans_npu.linear(x, compressed, bias[:4])


@pytest.mark.parametrize("batch", [1, 20])
def test_a_damaged_weight_raises(backend, batch):
    x, weight, _ = layer((batch,), 200, 128, torch.bfloat16)
    payload = hans_npu.compress(weight).payload[:-50].to(backend.device)
    damaged = hans_npu.CompressedTensor(payload, weight.shape, weight.dtype)
    with backend.active(), pytest.raises(hans_npu.CorruptDataError):
        hans_npu.linear(x.to(backend.device), damaged)
