import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import hans_npu
from hans_npu.reference.repeat_interleave import repeat_interleave as reference

repeat_interleave = torch.ops.hans.repeat_interleave

DTYPES = [
    *(torch.bool, torch.uint8, torch.int8, torch.float8_e4m3fn, torch.float8_e5m2),
    *(torch.int16, torch.uint16, torch.float16, torch.bfloat16),
    *(torch.int32, torch.uint32, torch.float32, torch.int64, torch.uint64, torch.float64),
    *(torch.complex64, torch.complex128),
]


def noise(shape, dtype=torch.uint8, seed=0):
    """Every bit pattern is as likely as any other, NaN payloads included."""
    size = int(np.prod(shape)) * dtype.itemsize
    raw = np.random.default_rng(seed).integers(0, 2 if dtype == torch.bool else 256, size, np.uint8)
    return (
        torch.from_numpy(raw).view(dtype).reshape(shape)
        if size
        else torch.empty(shape, dtype=dtype)
    )


def draw_counts(rows, limit, seed=0):
    return torch.from_numpy(np.random.default_rng(seed).integers(0, limit + 1, rows))


def as_bytes(tensor):
    """With one more dimension, for the bytes of an element."""
    flat = torch.empty(tensor.numel(), dtype=tensor.dtype).copy_(tensor.reshape(-1))
    return flat.view(torch.uint8).reshape(*tensor.shape, tensor.element_size())


def run(backend, x, repeats, *arguments, **options):
    if isinstance(repeats, torch.Tensor):
        repeats = repeats.to(backend.device)
    if x.itemsize == 1:  # An NPU cannot lay out strided fp8.
        x = x.view(torch.uint8).to(backend.device).view(x.dtype)
    with backend.active():
        return repeat_interleave(x.to(backend.device), repeats, *arguments, **options).cpu()


def check(backend, x, repeats, dim=None, sized=False):
    raw = as_bytes(x.reshape(-1) if dim is None else x)
    axis = 0 if dim is None else dim % x.dim()
    expected = raw.repeat_interleave(repeats, axis)
    status = torch.zeros(1, dtype=torch.int32, device=backend.device)

    out = run(backend, x, repeats, dim, expected.shape[axis] if sized else None, status=status)

    assert out.dtype == x.dtype and out.is_contiguous()
    assert torch.equal(as_bytes(out), expected)
    assert status.item() == 0
    assert torch.equal(as_bytes(x).flatten(), raw.flatten())
    return as_bytes(out).numpy(), raw.numpy(), axis


@settings(max_examples=120)
@given(data=st.data())
def test_agrees_with_torch_numpy_and_the_reference(backend, data):
    shape = data.draw(st.lists(st.sampled_from([0, 1, 2, 3, 5, 8, 17, 33]), max_size=3))
    dtype = data.draw(st.sampled_from(DTYPES))
    x = noise([2 * size for size in shape], dtype)
    x = x[tuple(data.draw(st.sampled_from([slice(size), slice(1, None, 2)])) for size in shape)]
    x = x.permute(data.draw(st.permutations(range(len(shape)))))
    dim = data.draw(st.sampled_from([None, *range(-len(shape), len(shape))]))
    rows = x.numel() if dim is None else x.shape[dim]
    limit = data.draw(st.sampled_from([0, 1, 3, 20]))
    count_dtype = data.draw(st.sampled_from([torch.int32, torch.int64]))
    one = torch.tensor(limit, dtype=count_dtype)
    each = draw_counts(2 * rows, limit).to(count_dtype)[::2]
    repeats = data.draw(st.sampled_from([each, limit, each, one, one[None]]))

    out, raw, axis = check(backend, x, repeats, dim, sized=data.draw(st.booleans()))

    assert np.array_equal(out, np.repeat(raw, np.asarray(repeats), axis))
    assert np.array_equal(out, reference(raw, np.asarray(repeats), axis))


@pytest.mark.parametrize(
    "row_bytes",
    [
        1,
        2,
        3,
        4,
        6,
        8,
        12,
        16,
        31,
        32,
        33,
        62,
        66,
        128,
        129,
        132,
        255,
        256,
        257,
        512,
        513,
        768,
        4100,
        40_001,
        40_004,
    ],
)
def test_row_sizes(backend, row_bytes):
    rows = max(3, min(2200, 100_000 // row_bytes))
    x = noise((3, rows, row_bytes))
    check(backend, x, draw_counts(rows, 3), 1, sized=True)
    check(backend, x, 3, 1)


@pytest.mark.parametrize("row_bytes", [1, 4, 6, 40, 131, 200])
@pytest.mark.parametrize("rows", [1, 2, 64, 65, 600])
def test_many_small_batches(backend, rows, row_bytes):
    counts = draw_counts(rows, 4, seed=rows)
    counts[rows // 2] = 17
    check(backend, noise((2 + 40_000 // (rows * row_bytes), rows, row_bytes)), counts, 1)


@pytest.mark.parametrize("row_bytes", [1, 2, 12, 33])
def test_one_count_past_65535_among_small_ones(backend, row_bytes):
    counts = draw_counts(300, 2)
    counts[100] = 65_536 + 7
    check(backend, noise((300, row_bytes)), counts, 0, sized=True)
    check(backend, noise((2, row_bytes)), 65_536, 0)


@pytest.mark.parametrize("row_bytes", [2, 35])
@pytest.mark.parametrize("count_dtype", [torch.int32, torch.int64])
def test_long_counts_with_stretches_of_zeros(backend, row_bytes, count_dtype):
    counts = draw_counts(30_001, 2).to(count_dtype)
    counts[:2500] = counts[9000:20_000] = counts[-100:] = 0
    counts[21_000:21_200] = draw_counts(200, 40)
    check(backend, noise((2, 30_001, row_bytes)), counts, 1, sized=True)


@pytest.mark.parametrize("limit", [15, 16, 17, 100, 128, 129])
def test_counts_around_the_vector_path_limit(backend, limit):
    check(backend, noise((1500,), torch.float32), draw_counts(1500, limit))
    check(backend, noise((200,), torch.int64), torch.full((200,), limit))


@pytest.mark.parametrize("row_bytes", [1, 3, 100, 256])
@pytest.mark.parametrize("count", [1, 2, 85, 86, 257])
def test_one_count_around_what_a_register_holds(backend, count, row_bytes):
    check(backend, noise((3 + 100_000 // (count * row_bytes), row_bytes)), count, 0)


def test_counts_that_float32_cannot_sum(backend):
    counts = torch.tensor([3, 2**24 + 1, 0, 5])
    check(backend, noise((4,)), counts, sized=True)
    check(backend, noise((20_000,)), with_count(20_000, 9000, 2**24 - 9001), sized=True)


def test_cases_from_the_torch_documentation(backend):
    y = torch.tensor([[1, 2], [3, 4]])
    assert run(backend, y, 2).tolist() == [1, 1, 2, 2, 3, 3, 4, 4]
    assert run(backend, y, 3, dim=1).tolist() == [[1, 1, 1, 2, 2, 2], [3, 3, 3, 4, 4, 4]]
    counts = torch.tensor([1, 2])
    assert run(backend, y, counts, dim=0, output_size=3).tolist() == [[1, 2], [3, 4], [3, 4]]


def test_views_that_torch_resolves_lazily(backend):
    x = torch.tensor([1 + 2j, 3 - 4j])
    for view in (x.conj(), x.conj().imag, x[:1].expand(5)):
        assert torch.equal(run(backend, view, 2), view.repeat_interleave(2))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((-1,), ValueError, "must not be negative"),
        ((2**62,), ValueError, "overflows int64"),
        ((2, 0, 5), ValueError, "output_size is 5, but repeats gives 4 rows"),
        ((2, 0, -4), ValueError, "output_size must not be negative"),
        ((2, 2), IndexError, "dim 2 is out of range"),
        ((torch.tensor([1.0, 2.0]), 0), ValueError, "int32 or int64"),
        ((torch.tensor([1, 2, 3]), 0), ValueError, "one count or 2"),
        ((torch.tensor([[1, 2]]), 0), ValueError, "one count or 2"),
        ((torch.tensor([1, -2]), 0), ValueError, r"repeats\[1\] is -2"),
        ((torch.tensor([2**62, 2**62]), 0), ValueError, "overflows int64"),
        ((torch.tensor(2**62), 0), ValueError, "overflows int64"),
        ((torch.tensor(2), 0, 5), ValueError, "output_size is 5"),
    ],
)
def test_bad_arguments_raise(backend, arguments, error, message):
    with pytest.raises(error, match=message):
        run(backend, torch.zeros(2, 3), *arguments)


def with_count(rows, row, count):
    counts = torch.ones(rows, dtype=torch.int64)
    counts[row] = count
    return counts


# Several would pass if a sum wrapped, lost its high bits or let a negative count cancel.
BAD_COUNTS = [
    (torch.tensor([2, 3, 1]), 5),
    (torch.tensor([2, 3, 1]), 7),
    (torch.tensor([2, 3, 1]), 0),
    (torch.tensor([0, 0, 0]), 4),
    (torch.tensor([4, -1, 2]), 5),
    (torch.tensor([4, -1, 2], dtype=torch.int32), 5),
    (torch.tensor([2**32 + 1, 1, 1]), 3),
    (torch.tensor([2**63 - 1, 2**63 - 1, 5]), 3),
    (torch.tensor([-(2**63), -(2**63), 3]), 3),
    (torch.tensor([3]), 2),
    (with_count(9000, 8999, -1), 8998),
    (with_count(9000, 4000, 2**40 + 1), 9000),
    (with_count(9000, 4000, -1).int(), 8998),
    (with_count(3000, 2999, 2**32 + 1), 3000),
    (with_count(3000, 0, -1), 2998),
    (with_count(3000, 0, 2), 3000),
    (with_count(20_000, 19_000, 2), 20_000),
    (with_count(20_000, 19_000, 2**32 + 1), 20_000),
]


@pytest.mark.parametrize("row_bytes", [0, 4, 35])
@pytest.mark.parametrize(("counts", "output_size"), BAD_COUNTS)
def test_bad_counts_raise_on_the_cpu_and_set_status_in_a_kernel(
    backend, counts, output_size, row_bytes
):
    x = noise((len(counts), row_bytes))
    if not backend.runs_kernels:
        with pytest.raises(ValueError, match=r"negative|overflows|output_size is"):
            run(backend, x, counts, 0, output_size)
        return
    status = torch.tensor([10], dtype=torch.int32, device=backend.device)
    for given_status in (status, None):
        out = run(backend, x, counts, 0, output_size, status=given_status)
        assert out.shape == (output_size, row_bytes) and not out.any()
    assert status.item() == 11


def test_no_rows_cannot_fill_an_output(backend):
    with pytest.raises(ValueError, match="output_size is 2, but repeats gives 0 rows"):
        run(backend, torch.zeros(0), torch.zeros(0, dtype=torch.int64), 0, 2)


def test_status_is_one_int32_of_its_own(backend):
    counts = torch.ones(3, dtype=torch.int32, device=backend.device)
    with pytest.raises(ValueError, match="status must be one int32"):
        run(backend, torch.zeros(3), 2, status=counts)
    with pytest.raises(ValueError, match="status overlaps repeats"):
        run(backend, torch.zeros(3), counts, 0, 3, status=counts[:1])


@pytest.mark.parametrize("cores", [1, 40, 48])
@pytest.mark.parametrize(
    "shape",
    [(1, 100_000, 1), (2, 9000, 12), (900, 30, 4), (3, 700, 200), (3, 700, 96), (1, 5, 50_000)],
)
def test_any_number_of_cores(soc, cores, shape):
    x, counts = noise(shape), draw_counts(shape[1], 5)
    counts[3] = 40
    for repeats in (counts, 2):
        with hans_npu.simulate(soc, cores):
            out = repeat_interleave(x, repeats, 1)
        assert torch.equal(out, x.repeat_interleave(repeats, 1))


@pytest.mark.parametrize("row_bytes", [3, 300])
@pytest.mark.parametrize("rows", [4096, 4097, 9000])
@pytest.mark.parametrize("busy", [slice(100), slice(2000, 2100), slice(-100, None)])
def test_counts_so_uneven_that_cores_guess_their_starts_wrongly(
    kernel_backend, busy, rows, row_bytes
):
    counts = torch.zeros(rows, dtype=torch.int64)
    counts[busy] = 3000 // row_bytes
    check(kernel_backend, noise((rows, row_bytes)), counts, 0, sized=True)


@pytest.mark.parametrize("row_bytes", [4, 512])
def test_one_huge_count_is_shared_among_the_cores(soc, row_bytes):
    counts = torch.ones(100, dtype=torch.int64)
    counts[40] = (16 << 20) // row_bytes
    cycles = {}
    for cores in (1, 48):
        with hans_npu.simulate(soc, cores) as sim:
            repeat_interleave(noise((100, row_bytes)), counts, 0)
        cycles[cores] = sim.cost.core_cycles
    assert cycles[48] < cycles[1] / 16


@pytest.mark.parametrize("row_bytes", [1, 2, 3, 8, 16, 100])
def test_every_cpu_path_across_task_boundaries(cpu_path, row_bytes):
    x = noise((70_000 // row_bytes, 2, row_bytes))
    for repeats in (2, 3, 17, torch.tensor([0, 5])):
        assert torch.equal(repeat_interleave(x, repeats, 1), x.repeat_interleave(repeats, 1))


@pytest.mark.slow
def test_an_output_past_4_gib():
    out = repeat_interleave(torch.tensor([1, 2, 3], dtype=torch.uint8), torch.tensor([5, 2**32, 5]))
    assert out[:6].tolist() == [1] * 5 + [2] and out[-6:].tolist() == [2] + [3] * 5
    assert [bound.item() for bound in out[5:-5].aminmax()] == [2, 2]
