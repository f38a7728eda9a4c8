"""Copies, gathers, transposes and sorting, on the layouts that the vendor's examples pin."""

import numpy as np
import pytest

from simulator.bench import assert_same, code, cost_of, random_values, run

MOVED = [np.uint16, np.uint32]
BYTES = random_values(np.uint8, 8192)


@pytest.mark.parametrize(("name", "start"), [("load_blocks", 3), ("move_blocks", 0)])
def test_copy_strides_are_gaps_in_blocks(name, start):
    result = run(name, np.uint8, 3, 2, 4, 1, start, a=BYTES)[: 3 * 96].reshape(3, 96)
    assert_same(result[:, :64].ravel(), BYTES[start : start + 3 * 192].reshape(3, 192)[:, :64])
    assert not result[:, 64:].any()


def test_padded_load_has_byte_gaps_in_memory_and_block_gaps_in_ub():
    result = run("load_padded", np.uint8, 2, 47, 1, 1, 2, 3, 9, a=BYTES)[:192].reshape(2, 96)
    for row, start in zip(result, (0, 48), strict=True):
        assert list(row) == [9, 9, *BYTES[start : start + 47], *[9] * 15, *[0] * 32]


def test_padding_counts_elements():
    values = np.arange(1, 21, dtype=np.uint16)
    result = run("load_padded", np.uint16, 1, 40, 0, 0, 1, 2, 0xABCD, a=values)
    assert list(result[:33]) == [0xABCD, *values, *[0xABCD] * 11, 0]


def test_padded_store_writes_exact_bytes_from_whole_blocks():
    expected = np.full(200, 7, np.uint8)
    result = run("store_bytes", np.uint8, 2, 47, 1, 1, 5, a=BYTES, b=expected, result=1)
    expected[5:52], expected[53:100] = BYTES[:47], BYTES[96:143]
    assert_same(result, expected)


@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.float16, np.float32])
def test_atomic_add(dtype):
    a, b = np.random.default_rng(0).normal(0, 100, (2, 64)).astype(dtype)
    assert_same(run("add_atomically", dtype, 64, a=a, b=b, result=1), a + b)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("copy", (8, 18, 1, 1, 1, 8)),
        ("copy_counted", (144, 1, 1, 8, 8, 8)),
        ("copy_counted", (72, 2, 1, 8, 9, 72)),
    ],
)
def test_vector_copy_takes_the_first_block_of_each_row(name, arguments):
    rows = random_values(np.uint32, 18 * 64).reshape(18, 64)
    assert_same(run(name, np.uint32, *arguments, a=rows), np.append(rows[:, :8], np.uint32(0)))


@pytest.mark.parametrize("dtype", MOVED)
def test_gather_takes_byte_offsets_from_a_byte_base(dtype):
    table = random_values(dtype, 1000)
    size = table.itemsize
    reverse = np.arange(128, dtype=np.uint32)[::-1]
    assert_same(run("gather", dtype, 0, 128, a=table, b=reverse * size), table[127::-1])
    picks = np.random.default_rng(0).integers(0, 990, 333, np.uint32)
    assert_same(run("gather", dtype, 7 * size, 333, a=table, b=picks * size), table[picks + 7])


def test_gatherb_reverses_blocks():
    values = np.arange(256, dtype=np.uint16)
    offsets = np.arange(16, dtype=np.uint32)[::-1] * 32
    assert_same(
        run("gather_blocks", np.uint16, 2, a=values, b=offsets), values.reshape(16, 16)[::-1]
    )


@pytest.mark.parametrize("dtype", MOVED)
def test_brcb_fills_a_block_with_each_element(dtype):
    values = random_values(dtype, 24)
    per_block = 32 // values.itemsize
    assert_same(run("broadcast", dtype, 3, 1, 8, a=values), values.repeat(per_block))
    spaced = run("broadcast", dtype, 3, 2, 16, a=values).reshape(-1, 2, per_block)
    assert_same(spaced[:, 0].ravel(), values.repeat(per_block))


def kept_lanes(dtype, *arguments, **regions):
    result = run("gather_mask", dtype, *arguments, **regions)
    return result[32 // result.itemsize :][: result[0]]


@pytest.mark.parametrize("dtype", MOVED)
@pytest.mark.parametrize(
    ("pattern", "first", "step"),
    [(1, 0, 2), (2, 1, 2), (3, 0, 4), (4, 1, 4), (5, 2, 4), (6, 3, 4), (7, 0, 1)],
)
def test_built_in_patterns_work_in_place(dtype, pattern, first, step):
    values = np.arange(1, 1024 // np.dtype(dtype).itemsize + 1, dtype=dtype)
    kept = kept_lanes(dtype, pattern, False, 0, 1, 4, 8, 0, a=values)
    np.testing.assert_array_equal(kept, values[first::step])


def test_counted_pattern_restarts_on_each_repeat():
    values, pattern = random_values(np.uint32, 256), np.full(8, 0x7E7C00A5, np.uint32)
    chosen = np.unpackbits(pattern.view(np.uint8), bitorder="little")[:70] == 1
    kept = kept_lanes(np.uint32, 0, True, 70, 1, 2, 4, 0, a=values, b=pattern)
    np.testing.assert_array_equal(kept, np.append(values[:70][chosen], values[32:102][chosen]))


def test_pattern_and_source_strides_count_blocks():
    values = random_values(np.uint16, 512)
    chosen = np.unpackbits(BYTES[:64].reshape(2, 32)[:, :16], bitorder="little") == 1
    kept = kept_lanes(np.uint16, 0, False, 0, 2, 2, 16, 1, a=values, b=BYTES)
    np.testing.assert_array_equal(kept, values.reshape(16, 2, 16)[:, 0].ravel()[chosen])


def test_tile_transposes_in_place():
    tile = random_values(np.uint16, 256).reshape(16, 16)
    assert_same(run("transpose", np.uint16, out=tile), tile.T)


def test_images_change_layout_both_ways():
    nchw = random_values(np.uint16, 144).reshape(3, 3, 2, 8)
    nhwc = nchw.transpose(0, 2, 3, 1)
    assert_same(run("transpose_images", np.uint16, 3, 3, 2, 8, 1, a=nchw), nhwc)
    assert_same(run("transpose_images", np.uint16, 3, 3, 2, 8, 2, a=nhwc), nchw)


@pytest.mark.parametrize("dtype", MOVED)
def test_5hd_puts_sixteen_channels_innermost(dtype):
    planes = BYTES.view(dtype).reshape(16, -1)
    assert_same(run("transpose_blocks", dtype, 1, 16, 16, 16, 1, a=planes), planes.T)


@pytest.mark.parametrize(("repeats", "notes"), [(15, 0), (16, 1)])
def test_5hd_notes_tensors_that_canns_debugger_finds_too_short(repeats, notes):
    cost = cost_of("transpose_blocks", code(np.uint16), 1, 1, repeats, 16, 16)
    assert len(cost.warnings) == notes


def test_5hd_adds_its_strides_to_a_single_repeat():
    tiles = random_values(np.uint16, 512).reshape(2, 16, 16)
    result = run("transpose_blocks", np.uint16, 1, 1, 1, 16, 16, a=tiles)
    assert_same(result, np.stack([0 * tiles[0], tiles[1].T]))


def test_5hd_moves_half_blocks_of_bytes():
    rows = BYTES[:512].reshape(16, 32)
    result = run("transpose_blocks", np.uint8, 1, 1, 1, 0, 0, True, False, a=rows)
    assert_same(result, np.hstack([np.zeros((16, 16), np.uint8), rows[:, :16].T]))


def records(keys, run_lengths):
    """(key, position) records, each run in stable descending order. Keys are subnormal floats."""
    starts = np.cumsum([0, *run_lengths])
    order = np.concatenate(
        [
            s + np.argsort(-keys[s : s + n], kind="stable")
            for s, n in zip(starts, run_lengths, strict=False)
        ]
    )
    return np.stack([keys[order], order], 1).astype(np.int32)


KEYS = np.random.default_rng(0).integers(0, 20, 512).astype(np.int32)


def test_sort32_is_stable_and_keeps_subnormals():
    result = run("sort32", np.float32, 16, a=KEYS, b=np.arange(512, dtype="u4"), view="i4")
    assert_same(result, records(KEYS, [32] * 16))


@pytest.mark.parametrize(
    ("lengths", "repeats"), [([5, 90], 1), ([33, 1, 64], 1), ([7, 9, 11, 13], 1), ([32] * 4, 4)]
)
def test_merge_lets_the_earlier_list_win_ties(lengths, repeats):
    arguments = (*[*lengths, 0, 0][:4], False, 2 ** len(lengths) - 1, repeats)
    result = run("merge", np.float32, *arguments, a=records(KEYS, lengths * repeats), view="i4")
    assert_same(result, records(KEYS, [sum(lengths)] * repeats))


def test_merge_can_stop_when_a_list_runs_out():
    lists = records(np.int32([9, 7, 8, 6, 5]), [2, 3])
    result = run("merge", np.float32, 2, 3, 0, 0, True, 3, 1, a=lists, view="i4")
    assert list(result[:8:2]) == [9, 8, 7, 0]
    assert list(result[2040:2044]) == [2, 1, 0, 0]
