"""What only the AscendC kernels can get wrong: their tiles, rounds, addresses and status."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import hans_npu
from dense_cases import (
    BLOCK,
    LAYOUT_DTYPES,
    TABLE_BYTES,
    as_tensor,
    bytes_of,
    encode,
    make,
    reference_stream,
)
from dense_tiers import tiered
from hans_npu import _core, dense, reference
from hans_npu.ops._dense_layout import layout_of

ops = torch.ops.hans
seeds = st.integers(0, 2**32 - 1)
GUARD = 0xA5


def decode(stream, count, dtype, first=0, device="cpu"):
    status = torch.zeros(1, dtype=torch.int32, device=device)
    out = ops.dense_decode(stream.to(device), [count], dtype, first, status=status)
    return None if status.item() else bytes_of(out)


def check(x, table, device="cpu"):
    expected = reference_stream(x, table)
    assert torch.equal(encode(x.to(device), table.to(device)).cpu(), expected)
    assert decode(expected, x.numel(), x.dtype, device=device) == bytes_of(x)
    return expected


def modes_of(stream, table_bytes):
    index_at = -(-(16 + table_bytes) // 8) * 8
    return int.from_bytes(bytes_of(stream[index_at + 6 : index_at + 8]), "little")


@pytest.mark.parametrize("cores", [1, 40, 48])
def test_any_number_of_cores(soc, cores):
    x = make("columns", (49 * BLOCK // 576 + 1, 576), torch.bfloat16)
    table = dense.fit_table(x)
    rows = torch.arange(0, len(x), 29)
    with hans_npu.simulate(soc, cores):
        stream = check(x, table)
        assert torch.equal(ops.dense_gather(stream, x.shape, x.dtype, rows), x[rows])


@pytest.mark.parametrize(("dtype", "blocks"), [(torch.float32, 1), (torch.int64, 17)])
def test_nothing_is_left_to_the_chips_timing_or_refused_by_canns_debugger(soc, dtype, blocks):
    x = make("weights" if dtype.is_floating_point else "constant", (blocks * BLOCK,), dtype)
    table = dense.fit_table(x)
    with hans_npu.simulate(soc, 2) as simulation:
        check(x, table)
    assert simulation.cost.warnings == []


@pytest.mark.parametrize("dtype", LAYOUT_DTYPES, ids=str)
def test_streams_cross_between_the_cpu_and_both_chips(dtype):
    x = make("weights", (BLOCK + 777,), dtype)
    table = dense.fit_table(x)
    for soc in ["Ascend910B1", "Ascend950PR"]:
        with hans_npu.simulate(soc):
            stream = check(x, table)
    assert torch.equal(encode(x, table), stream)
    assert decode(stream, x.numel(), dtype) == bytes_of(x)


@pytest.mark.parametrize(("cores", "blocks"), [(1, 17), (3, 25)])
def test_blocks_are_placed_over_several_rounds(soc, cores, blocks):
    x = make("mixed", (blocks * BLOCK - 5,), torch.int64)
    table = dense.fit_table(x)
    expected = encode(x, table)
    with hans_npu.simulate(soc, cores):
        assert torch.equal(encode(x, table), expected)


@given(
    st.lists(st.integers(1, 4), max_size=7),
    st.integers(0, 3),
    st.sampled_from([0.02, 0.3, 0.6, 0.9]),
    st.sampled_from([0, 1, 5]),
    st.sampled_from([BLOCK, BLOCK - 3, 8193, 4111, 300, 41]),
    seeds,
)
def test_any_tiers(kernel_backend, widths, low_bits, escape, strays, size, seed):
    x, table = tiered(size, widths, low_bits=low_bits, escape=escape, strays=strays, seed=seed)
    with kernel_backend.active():
        check(x, table, kernel_backend.device)


@pytest.mark.parametrize(
    ("widths", "low_bits", "escape", "strays", "mode"),
    [
        ([1] * 7, 0, 0.99, 1, 3),  # Ranked two tiers at a time.
        ([1, 1, 2], 0, 1.0, 1, 1),
        ([4, 4, 4], 0, 0.4, 9, 2),
        ([3, 4], 1, 0.5, 1, 3),
        ([], 7, 1.0, 1, 3),
        ([1], 6, 0.05, 2, 2),
        ([2, 3, 1], 0, 0.0, 0, 2),
        ([4, 4, 4, 4], 0, 0.9, 9, 0),  # Found too long at the third tier.
        ([1], 0, 0.9, 9, 0),  # And here only by its rest.
    ],
)
def test_the_extremes_of_a_section(kernel_backend, widths, low_bits, escape, strays, mode):
    x, table = tiered(BLOCK, widths, low_bits=low_bits, escape=escape, strays=strays)
    with kernel_backend.active():
        stream = check(x, table, kernel_backend.device)
    assert modes_of(stream, 1 + sum(2**width for width in widths)) == mode


def test_a_long_run_of_escapes_fills_the_list(kernel_backend):
    x, table = tiered(BLOCK, [1, 1, 2], escape=0.5)
    x[x == table[2]] = table[4]
    with kernel_backend.active():
        stream = check(x, table, kernel_backend.device)
    assert stream.numel() < BLOCK


@pytest.mark.parametrize("place", [1, 127, 128, 5000, BLOCK - 2])
def test_one_stray_byte_is_not_constant(kernel_backend, place):
    x = torch.full((BLOCK,), 7, dtype=torch.uint8)
    table = dense.fit_table(x)
    x[place] = 9
    with kernel_backend.active():
        check(x, table, kernel_backend.device)


@pytest.mark.parametrize("groups", [1, 3, 65, 128, 255])
@pytest.mark.parametrize("dtype", [torch.float16, torch.float64], ids=str)
def test_any_period(kernel_backend, dtype, groups):
    x = make("weights", (BLOCK + 9000,), dtype)
    table = dense.fit_table(x)
    table[0] = groups
    used = int(table.nonzero().max()) + 1
    table[used:] = make("noise", (TABLE_BYTES - used,), torch.uint8) % 9
    with kernel_backend.active():
        stream = check(x, table, kernel_backend.device)
        part = decode(stream, 8000, dtype, BLOCK + 333, kernel_backend.device)
    assert part == bytes_of(x[BLOCK + 333 :][:8000])


def inside_guards(count, shift, device):
    whole = torch.full((count + 128,), GUARD, dtype=torch.uint8, device=device)
    return whole, whole[shift : shift + count]


@pytest.mark.parametrize("dtype", LAYOUT_DTYPES, ids=str)
def test_odd_addresses_and_nothing_beyond_them(kernel_backend, dtype):
    device, width = kernel_backend.device, dtype.itemsize
    x = make("widened", (BLOCK + 1001,), dtype)[1:]
    fitted = dense.fit_table(x)
    expected = encode(x, fitted)
    table = inside_guards(TABLE_BYTES, 3, device)[1].copy_(fitted)
    whole, stream = inside_guards(dense.stream_bound(x.numel(), dtype), 5, device)
    size = torch.zeros((), dtype=torch.int64, device=device)
    around, out = inside_guards(777 * width, 3 * width, device)
    with kernel_backend.active():
        ops.dense_encode.out(x.to(device), table, stream=stream, size=size)
        ops.dense_decode.out(stream[: int(size)], BLOCK - 301, out=out.view(dtype))
    guard = bytes([GUARD])
    assert bytes_of(whole) == (guard * 5 + bytes_of(expected)).ljust(len(whole), guard)
    wanted = bytes_of(x[BLOCK - 301 :][:777])
    assert bytes_of(around) == (guard * 3 * width + wanted).ljust(len(around), guard)


def test_words_past_two_to_the_thirty_two(kernel_backend):
    # Constant blocks make such a stream small. The period shows each word's position.
    blocks, period = 2**18 + 2, 192
    table = bytes([period // 64, 0, 0, *range(period)])
    front = reference.dense.HEADER.pack(b"HNSD", 1, 2, 3, 0, blocks * BLOCK) + table
    index = np.arange(1, blocks + 1, dtype="<u8") * 2 | 0b0101 << 48
    stream = as_tensor(front + bytes(-len(front) % 8) + index.tobytes() + bytes(2 * blocks))
    first, rows = 2**32 + BLOCK - 70, blocks * BLOCK // 128
    last = torch.tensor([rows - 1], device=kernel_backend.device)
    with kernel_backend.active():
        part = decode(stream, 200, torch.bfloat16, first, kernel_backend.device)
        row = ops.dense_gather(stream.to(last.device), [rows, 128], torch.bfloat16, last)
    assert part == bytes_of((torch.arange(first, first + 200) % period << 4).short())
    assert bytes_of(row) == bytes_of((((rows - 1) * 128 + torch.arange(128)) % period << 4).short())


@pytest.mark.slow
def test_a_stream_past_two_to_the_thirty_one_bytes(kernel_backend):
    tail = make("weights", (BLOCK + 5,), torch.uint8)
    x = make("noise", (2**20,), torch.uint8).repeat(2**11 + 1)
    x[-len(tail) :] = tail
    # No tiers, so that the simulation is quick.
    table = torch.zeros(TABLE_BYTES, dtype=torch.uint8)
    x = x[3:].to(kernel_backend.device)
    with kernel_backend.active():
        stream, size = ops.dense_encode(x, table.to(x.device))
        last = ops.dense_decode(stream[: int(size)], tail.shape, x.dtype, len(x) - len(tail))
    assert int(size) > 2**31
    assert torch.equal(last.cpu(), tail)
    for first in range(0, len(x), 2**27):
        part = x[first : first + 2**27].cpu()
        assert torch.equal(ops.dense_decode(stream.cpu(), part.shape, x.dtype, first), part)


def test_the_encoders_workspace_does_not_grow_with_the_tensor(soc):
    chip = _core.Chip.named(soc)
    for dtype in LAYOUT_DTYPES:
        launch = _core.tile_dense_encode(chip, layout_of(dtype), 2**40)
        assert launch.blocks == chip.vector_cores
        assert launch.workspace_bytes <= (chip.vector_cores + 1) * 2**20


def verdict_of_the_cpu(stream, x):
    try:
        return bytes_of(ops.dense_decode(stream, [x.numel()], x.dtype))
    except hans_npu.CorruptDataError:
        return None


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float8_e4m3fn, torch.int32], ids=str)
def test_damage_is_judged_as_the_cpu_judges_it(kernel_backend, dtype):
    x = make("weights", (1003,), dtype)
    clean = encode(x)
    random = np.random.default_rng(0)
    places = [*range(80), *random.integers(len(clean), size=60), *range(-30, 0)]
    streams = [clean[:size] for size in (0, 15, 16, 20, 47, len(clean) - 1)]
    for place in places:
        streams.append(clean.clone())
        streams[-1][place] ^= 1 << int(random.integers(8))
    expected = [verdict_of_the_cpu(stream, x) for stream in streams]
    assert 20 < expected.count(None) < len(streams) - 20
    with kernel_backend.active():
        for stream, verdict in zip(streams, expected, strict=True):
            assert decode(stream, x.numel(), dtype, device=kernel_backend.device) == verdict


@pytest.mark.parametrize("bits", [0x00, 0xFF], ids=["none escape", "all escape"])
@pytest.mark.parametrize(("width", "strays"), [(1, 5), (2, 0), (3, 1), (4, 5)])
def test_miscounted_escapes_are_refused_though_sound_blocks_follow(soc, width, strays, bits):
    x, table = tiered(2 * BLOCK, [1, width], escape=0.1, strays=strays)
    stream = reference_stream(x, table)
    first_row = -(-(16 + 3 + 2**width) // 8) * 8 + 2 * 8 + 2 * 2
    stream[first_row : first_row + BLOCK // 8] = bits
    with hans_npu.simulate(soc, 1):
        assert decode(stream, 2 * BLOCK, x.dtype) is None
        assert decode(stream, BLOCK, x.dtype, BLOCK) == bytes_of(x[BLOCK:])


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_spare_bits_are_ignored(kernel_backend, width):
    x, table = tiered(1001, [width], escape=0.1, strays=1)
    stream = reference_stream(x, table)
    row_bytes = 126
    for row in range(width):
        stream[-2 - row * row_bytes] |= 0xFE
    assert bytes_of(as_tensor(reference.dense.decode(bytes_of(stream)).tobytes())) == bytes_of(x)
    with kernel_backend.active():
        assert decode(stream, 1001, x.dtype, device=kernel_backend.device) == bytes_of(x)


def test_a_request_that_the_stream_cannot_meet_sets_status(kernel_backend):
    device = kernel_backend.device
    stream = encode(make("weights", (10, 30), torch.bfloat16)).to(device)

    def gather_fails(shape, index):
        status = torch.zeros(1, dtype=torch.int32, device=device)
        indices = torch.tensor([0, index], device=device)
        ops.dense_gather(stream, shape, torch.bfloat16, indices, status=status)
        return bool(status.item())

    with kernel_backend.active():
        assert decode(stream, 0, torch.bfloat16, 300, device) == b""
        for count, first in [(301, 0), (1, 300), (0, 301), (5, 2**63 - 1)]:
            assert decode(stream, count, torch.bfloat16, first, device) is None
        assert decode(stream, 300, torch.float16, 0, device) is None
        assert decode(stream, 150, torch.float32, 0, device) is None
        assert not gather_fails([10, 30], 9)
        assert all(gather_fails([10, 30], index) for index in (10, -1, 2**62, -(2**63)))
        assert gather_fails([10, 0], 10)
        assert gather_fails([11, 30], 1)
        assert gather_fails([2**62, 4], 1)
