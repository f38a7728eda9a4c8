import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import hans_npu
from hans_npu import _core
from hans_npu.reference.sort import sort as reference

sort = torch.ops.hans.sort

DTYPES = [torch.float16, torch.bfloat16, torch.float32]
KINDS = ["normal", "ties", "special", "bits", "rising", "falling", "equal", "nan"]


def bits(tensor):
    return tensor.view(torch.int32 if tensor.element_size() == 4 else torch.int16)


def sample(kind, shape, dtype, seed=0):
    random = torch.Generator().manual_seed(seed)
    count = math.prod(shape)
    if kind in ("bits", "nan"):
        raw = torch.randint(-(2**31), 2**31, (count,), generator=random)
        raw = raw.to(bits(torch.empty(0, dtype=dtype)).dtype)
        if kind == "nan":
            raw |= bits(torch.tensor(math.inf, dtype=dtype)) + 1
        return raw.view(dtype).reshape(shape)
    if kind == "special":
        info = torch.finfo(dtype)
        sizes = torch.tensor([0, info.tiny * info.eps, info.tiny, 1, info.max, math.inf, math.nan])
        pool = torch.cat([sizes.to(dtype), -sizes.to(dtype)])
        return pool[torch.randint(len(pool), shape, generator=random)]
    values = {
        "normal": lambda: torch.randn(count, generator=random),
        "ties": lambda: torch.randint(-2, 3, (count,), generator=random),
        "rising": lambda: torch.linspace(-100, 100, count),
        "falling": lambda: torch.linspace(100, -100, count),
        "equal": lambda: torch.full((count,), -math.inf),
    }[kind]()
    return values.to(dtype).reshape(shape)


def check(backend, x, dim=-1, descending=False):
    before = x.clone()
    with backend.active():
        values, indices = (out.cpu() for out in sort(x.to(backend.device), dim, descending))
    expected = torch.sort(x, dim=dim, descending=descending, stable=True)
    assert indices.dtype == torch.int64 and torch.equal(indices, expected.indices)
    assert values.dtype == x.dtype and torch.equal(bits(values), bits(x).gather(dim, indices))
    torch.testing.assert_close(values, expected.values, rtol=0, atol=0, equal_nan=True)
    assert torch.equal(bits(x), bits(before))
    return indices.numpy()


@settings(max_examples=80)
@given(data=st.data())
def test_agrees_with_torch_numpy_and_the_reference(backend, data):
    shape = data.draw(st.lists(st.sampled_from([1, 2, 3, 7]), max_size=2))
    shape.append(data.draw(st.integers(1, 300)))
    kind, dtype = data.draw(st.sampled_from(KINDS)), data.draw(st.sampled_from(DTYPES))
    x = sample(kind, shape, dtype, seed=shape[-1])[..., :: data.draw(st.integers(1, 2))]
    x = x.permute(data.draw(st.permutations(range(len(shape)))))
    dim, descending = data.draw(st.integers(-len(shape), len(shape) - 1)), data.draw(st.booleans())

    indices = check(backend, x, dim, descending)

    wide = x.float().numpy()
    assert np.array_equal(indices, reference(wide, dim, descending)[1])
    if not descending:
        assert np.array_equal(indices, np.argsort(wide, dim, kind="stable"))


@pytest.mark.parametrize(
    "length", [1, 31, 32, 33, 96, 128, 129, 513, 2047, 2049, 4095, 4096, 4097, 8192, 8193, 16_385]
)
@pytest.mark.parametrize("descending", [False, True])
def test_lengths_around_every_run_and_tile(backend, length, descending):
    for seed, dtype in enumerate(DTYPES):
        kind = ["ties", "special", "normal"][(seed + length) % 3]
        check(backend, sample(kind, (3, length), dtype, seed), descending=descending)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("descending", [False, True])
def test_rows_that_exceed_ub(backend, kind, descending):
    dtype = torch.float32 if descending else torch.bfloat16
    check(backend, sample(kind, (2, 20_011), dtype), descending=descending)


def test_a_vocabulary(backend):
    logits = sample("normal", (1, 152_000), torch.float32)
    logits[0, ::7] = -math.inf
    check(backend, logits, descending=True)


@pytest.mark.parametrize(("rows", "length"), [(7000, 8), (700, 300), (100, 2100)])
def test_several_tiles_on_each_core_and_a_lone_nan(backend, rows, length):
    x = sample("normal", (rows, length), torch.float16)
    x[rows // 2, :3] = torch.tensor([math.inf, math.nan, math.inf])
    x[rows // 2 + 1, 0] = math.inf
    check(backend, x, descending=length == 8)


@pytest.mark.parametrize(("shape", "dim"), [((), 0), ((), -1), ((0,), 0), ((3, 0), 0), ((3, 0), 1)])
def test_scalar_and_empty_tensors(backend, shape, dim):
    check(backend, torch.ones(shape), dim)


def test_an_expanded_input(backend):
    x = sample("normal", (1, 40), torch.float32).expand(5, 40)
    check(backend, x, 0)
    check(backend, x, 1)


def test_bad_arguments_raise(backend):
    with backend.active():
        with pytest.raises(ValueError, match="float16, bfloat16 or float32"):
            sort(torch.zeros(3, dtype=torch.int32, device=backend.device))
        with pytest.raises(IndexError, match="dim -2 is out of range"):
            sort(torch.zeros(3, device=backend.device), -2)


def test_a_row_past_the_limit_is_refused_before_it_is_copied(kernel_backend):
    x = torch.zeros(1, device=kernel_backend.device).expand(2**30 + 1)
    with kernel_backend.active(), pytest.raises(ValueError, match="rows of 1 to 1073741824"):
        sort(x)


@pytest.mark.parametrize("cores", [1, 40, 48])
@pytest.mark.parametrize("shape", [(100, 70), (50, 2100), (1, 35_000), (50, 4200)])
def test_any_number_of_cores(soc, cores, shape):
    x = sample("special", shape, torch.bfloat16)
    with hans_npu.simulate(soc, cores) as simulation:
        values, indices = sort(x)
    assert simulation.cost.warnings == []
    assert torch.equal(indices, x.sort(stable=True).indices)
    assert torch.equal(bits(values), bits(x).gather(-1, indices))


@pytest.mark.parametrize("runs", range(4, 18))
def test_every_number_of_runs_that_can_wait_for_the_last_merge(backend, runs):
    for run in (32, 128):
        check(backend, sample("ties", (3, runs * run - 5), torch.float32, runs))


@pytest.mark.parametrize("kind", ["normal", "ties", "rising", "falling", "equal"])
@pytest.mark.parametrize("cores", [7, 48])
def test_cores_find_their_parts_of_a_merge(soc, cores, kind):
    """The last merges are long enough for two rounds of probes, and have a short last list."""
    x = sample(kind, (1, 131_200), torch.bfloat16)
    with hans_npu.simulate(soc, cores):
        indices = sort(x, -1, True)[1]
    assert torch.equal(indices, x.sort(dim=-1, descending=True, stable=True).indices)


def test_one_long_row_uses_every_core():
    chip = _core.Chip.named("Ascend910B1")
    launch = _core.tile_sort(chip, 1, 152_000, _core.SortFormat.float32, True)
    assert launch.blocks == chip.vector_cores


@pytest.mark.parametrize(("dim", "descending"), [(0, False), (-1, True)])
def test_derivatives_match_torch(backend, dim, descending):
    x = sample("ties", (5, 40), torch.float32).to(backend.device).requires_grad_()
    weights = sample("normal", (5, 40), torch.float32).to(backend.device)

    def derivatives(call):
        with torch.autograd.forward_ad.dual_level():
            values = call(torch.autograd.forward_ad.make_dual(x, weights))[0]
            tangent = torch.autograd.forward_ad.unpack_dual(values).tangent
        return tangent, *torch.autograd.grad(values, x, weights)

    with backend.active():
        ours = derivatives(lambda x: sort(x, dim, descending))
    theirs = derivatives(lambda x: torch.sort(x, dim=dim, descending=descending, stable=True))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


@pytest.mark.parametrize("arguments", [(), (0, True)])
def test_opcheck(backend, arguments):
    x = sample("normal", (40, 3), torch.float32).to(backend.device).t().requires_grad_()
    with backend.active():
        backend.opcheck(sort.default, (x, *arguments))


def test_compiles_to_one_graph(backend):
    x = sample("normal", (3, 40), torch.float32).to(backend.device)
    compiled = torch.compile(lambda x: sort(-x, 0)[0], fullgraph=True, backend="aot_eager")
    with backend.active():
        assert torch.equal(compiled(x), torch.sort(-x, 0).values)
