import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

import hans_npu
from flat_cases import matrix
from hans_npu.reference.grouped_linear import grouped_linear as reference
from product_cases import assert_within_a_rounding

pytestmark = pytest.mark.parametrize("codec", ["dense", "flat"])


def experts(sizes, width, columns, padding=0, kind="with_exceptions"):
    weight = matrix(kind, (len(sizes) * width, columns)).view(len(sizes), width, columns)
    x = matrix("normal", (sum(sizes) + padding, columns), 1) * 50
    return x, weight, torch.tensor(sizes), matrix("normal", (len(sizes), width), 2)


def assert_agrees(result, x, weight, sizes, bias):
    def in_float64(change):
        x64, weight64, bias64 = (
            None if t is None else change(t).double().numpy() for t in (x, weight, bias)
        )
        return torch.from_numpy(reference(x64, weight64, sizes.numpy(), bias64))

    assert result.dtype == x.dtype
    assert_within_a_rounding(result, in_float64(torch.clone), in_float64(torch.abs))


def group_by_group(x, weight, sizes, bias):
    return torch.cat(list(map(F.linear, x.split(sizes.tolist()), weight, bias)))


@given(
    st.lists(st.sampled_from([0, 0, 1, 2, 5, 16, 21]), min_size=1, max_size=5),
    st.sampled_from([0, 1, 24, 48]),
    st.sampled_from([0, 40, 64, 320]),
    st.sampled_from([0, 3]),
    st.booleans(),
)
def test_every_path_agrees_with_the_reference(codec, sizes, width, columns, padding, biased):
    x, weight, sizes, bias = experts(sizes, width, columns, padding, "mixed")
    bias, compressed = bias if biased else None, hans_npu.compress(weight, codec)
    for path in hans_npu.cpu.paths():
        with hans_npu.cpu.force_path(path):
            result = hans_npu.grouped_linear(x, compressed, sizes, bias)
            assert_agrees(result, x, weight, sizes, bias)


def test_a_group_too_large_to_fuse_beside_small_ones(cpu_path, codec):
    x, weight, sizes, bias = experts([2, 40, 0, 5], 24, 128, 2)
    result = hans_npu.grouped_linear(x, hans_npu.compress(weight, codec), sizes.int(), bias)
    assert_agrees(result, x, weight, sizes, bias)


@pytest.mark.parametrize("exact", [False, True])
def test_on_every_backend(backend, codec, exact):
    x, weight, sizes, bias = experts([3, 0, 18], 24, 128)
    there = [t.to(backend.device) for t in (x, hans_npu.compress(weight, codec), sizes, bias)]
    with backend.active():
        result = hans_npu.grouped_linear(*there, exact)
    assert_agrees(result, x, weight, sizes, bias)
    plain = group_by_group(there[0], weight.to(backend.device), sizes, there[3])
    assert not exact or torch.equal(result, plain)


@pytest.mark.parametrize("exact", [False, True])
def test_only_the_chosen_groups_are_read(codec, exact):
    x, weight, sizes, bias = experts([2, 0, 0, 0], 64, 512)
    compressed = hans_npu.compress(weight, codec)
    # Damage to the last matrix that cannot be missed: its entry, or its last block.
    if codec == "flat":
        compressed.payload[32 + 8 * 31 + 7] = 9
    else:
        compressed.payload = compressed.payload[:-50]
    result = hans_npu.grouped_linear(x, compressed, sizes, bias, exact)
    assert_agrees(result, x, weight, sizes, bias)
    with pytest.raises(hans_npu.CorruptDataError):
        hans_npu.grouped_linear(x, compressed, sizes.flip(0), bias, exact)


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("columns", [64, 40])
def test_gradients_reach_x_and_bias(codec, exact, columns):
    x, weight, sizes, bias = experts([3, 0, 2], 24, columns)
    inputs, grad = (x.requires_grad_(), bias.requires_grad_()), matrix("normal", (5, 24), 5)
    result = hans_npu.grouped_linear(x, hans_npu.compress(weight, codec), sizes, bias, exact)
    theirs = torch.autograd.grad(group_by_group(x, weight, sizes, bias), inputs, grad)
    torch.testing.assert_close(torch.autograd.grad(result, inputs, grad), theirs)


def test_opcheck_and_compile(codec):
    x, weight, sizes, bias = experts([3, 0, 2], 24, 64)
    compressed = hans_npu.compress(weight, codec)
    operator = getattr(torch.ops.hans, f"{codec}_grouped_linear").default
    torch.library.opcheck(operator, (x, compressed.payload, 24, sizes, bias))
    compiled = torch.compile(hans_npu.grouped_linear, fullgraph=True, backend="aot_eager")
    for sizes in (torch.tensor([3, 0, 2]), torch.tensor([0, 4, 0])):
        assert_agrees(compiled(x, compressed, sizes, bias), x, weight, sizes, bias)


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("sizes", [[-1, 3], [3, 3], [2**63 - 1, 2**63 - 1]], ids=str)
def test_bad_sizes_raise(backend, codec, exact, sizes):
    x, weight, _, _ = experts([2, 3], 16, 64)
    there = [
        t.to(backend.device) for t in (x, hans_npu.compress(weight, codec), torch.tensor(sizes))
    ]
    with backend.active(), pytest.raises(ValueError, match=r"group_sizes|a kernel found"):
        hans_npu.grouped_linear(*there, exact=exact)


def test_bad_arguments_are_named(codec):
    x, weight, sizes, bias = experts([2, 3], 16, 64)
    compressed = hans_npu.compress(weight, codec)
    for message, arguments in {
        "x must be a matrix": (x[None], compressed, sizes),
        "group_sizes must be a row": (x, compressed, sizes * math.pi),
        "in 1 groups": (x, compressed, sizes[:1]),
        "bias must": (x, compressed, sizes, bias[0]),
        "like the weight": (x.half(), compressed, sizes),
    }.items():
        with pytest.raises(ValueError, match=message):
            hans_npu.grouped_linear(*arguments)
