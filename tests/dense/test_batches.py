"""An A2 core decodes the tiers of several blocks as one, whatever each block holds."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import hans_npu
from dense_cases import BLOCK, LAYOUT_DTYPES, bytes_of, encode, make
from dense_tiers import tiered

ops = torch.ops.hans
A2 = "Ascend910B1"


def blocks_of(widths, shares, strays, low_bits=0):
    """(x, table): a block for each share of escapes. None makes noise, and -1 a constant."""
    blocks = []
    for share, count in zip(shares, strays, strict=True):
        x, table = tiered(BLOCK, widths, low_bits=low_bits, escape=share or 0, strays=count)
        if share is None:
            x = make("noise", (BLOCK,), torch.uint8)
        elif share < 0:
            x.fill_(9)
        blocks.append(x.roll(len(blocks)))
    return torch.cat(blocks), table


def escaping_at(*places):
    """(x, table): a block for each slice, which says where its first tier's escapes are."""
    values, table = tiered(BLOCK, [1, 2], escape=0, strays=0)
    x = values.repeat(len(places), 1)
    second_symbols = table[4:7]
    for block, place in zip(x, places, strict=True):
        block[place] = second_symbols[torch.arange(len(block[place])) % 3]
    return x.flatten(), table


def decode_on_one_core(stream, count, dtype, first=0):
    status = torch.zeros(1, dtype=torch.int32)
    with hans_npu.simulate(A2, 1):
        out = ops.dense_decode(stream, [count], dtype, first, status=status)
    return None if status.item() else bytes_of(out)


@given(
    st.lists(st.integers(1, 4), max_size=7),
    st.integers(0, 3),
    st.lists(
        st.tuples(st.sampled_from([None, -1, 0, 0.01, 0.3, 0.45, 0.9]), st.sampled_from([0, 1, 5])),
        min_size=2,
        max_size=6,
    ),
    st.integers(0, BLOCK - 1),
    st.integers(0, BLOCK - 1),
)
def test_any_blocks_go_together(widths, low_bits, blocks, first, cut):
    x, table = blocks_of(widths, *zip(*blocks, strict=True), low_bits)
    x = x[: len(x) - cut]
    assert decode_on_one_core(encode(x, table), len(x) - first, x.dtype, first) == bytes_of(
        x[first:]
    )


@pytest.mark.parametrize(
    ("widths", "shares"),
    [
        ([1, 2], [0.32] * 3),  # Just within the list.
        ([1, 2], [0.34] * 3),
        ([1, 2], [0.01, 0.97, 0.01]),
        ([3, 4], [0.01] * 3),  # Three first tiers do not fit Staging.
        ([1] * 7, [0.01, 0.01, 0.9]),  # Nor all these tiers the ranks.
    ],
)
def test_a_batch_ends_where_ub_does(widths, shares):
    x, table = blocks_of(widths, shares, [5] * 3)
    assert decode_on_one_core(encode(x, table), len(x), x.dtype) == bytes_of(x)


@pytest.mark.parametrize("escapes", [256, 512, 768, 8447, 8448, 8449, BLOCK - 1, BLOCK])
def test_every_entry_of_a_list_is_reached_from_either_place_of_a_pair(escapes):
    for first in {0, min(1, BLOCK - escapes)}:
        x, table = escaping_at(slice(first, first + escapes))
        assert decode_on_one_core(encode(x, table), len(x), x.dtype) == bytes_of(x)


def test_two_blocks_whose_escapes_would_just_fill_the_list():
    x, table = escaping_at(slice(0, BLOCK, 2), slice(0, BLOCK, 2))
    assert decode_on_one_core(encode(x, table), len(x), x.dtype) == bytes_of(x)


@pytest.mark.parametrize(("claimed", "row_byte"), [(0, 0xFF), (BLOCK, 0)])
def test_a_count_that_is_wrong_by_a_whole_block_is_refused(claimed, row_byte):
    """The offsets of that many escapes are the same, in 16 bits, as those of none."""
    x, table = tiered(BLOCK, [2], escape=0.5, strays=1)
    stream = encode(x, table)
    section = stream[16 + 8 + 8 :]
    section[:2] = torch.tensor(list(claimed.to_bytes(2, "little")))
    rows = section[2:][: 2 * BLOCK // 8]
    rows.fill_(0xFF - row_byte)
    assert decode_on_one_core(stream, BLOCK, x.dtype) is not None
    rows.fill_(row_byte)
    assert decode_on_one_core(stream, BLOCK, x.dtype) is None


def test_each_block_keeps_its_own_constant_rest():
    x, table = blocks_of([2, 1], [0.3] * 3, [1] * 3)
    rest, *unused = (byte for byte in x.unique().tolist() + list(range(256)) if byte not in table)
    x[BLOCK:][x[BLOCK:] == rest] = unused[-1]
    assert decode_on_one_core(encode(x, table), len(x), x.dtype) == bytes_of(x)


@pytest.mark.parametrize("dtype", LAYOUT_DTYPES, ids=str)
def test_blocks_with_tiered_lower_planes_come_between_others(dtype):
    kinds = ["weights", "widened", "weights", "constant", "weights", "widened"]
    x = torch.cat([make(kind, (BLOCK,), dtype, seed) for seed, kind in enumerate(kinds)])
    assert decode_on_one_core(encode(x), len(x), dtype) == bytes_of(x)


@pytest.mark.parametrize(("more", "fewer"), [(0, 1), (1, 2), (2, 0)])
def test_one_blocks_extra_escape_does_not_make_up_for_anothers_missing_one(more, fewer):
    x, table = blocks_of([1], [0.25] * 3, [5] * 3)
    stream = encode(x, table)
    blocks_at = 16 + 8 + 3 * 8
    size = (len(stream) - blocks_at) // 3
    for block, before, after in [(more, 0, 1), (fewer, 1, 0)]:
        row = stream[blocks_at + block * size + 2 :][: BLOCK // 8]
        row[(row == before).nonzero()[0]] = after
    assert decode_on_one_core(stream, len(x), x.dtype) is None
    sound = 3 - more - fewer
    assert decode_on_one_core(stream, BLOCK, x.dtype, sound * BLOCK) == bytes_of(
        x[sound * BLOCK :][:BLOCK]
    )
