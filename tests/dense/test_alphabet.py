"""Streams of version 2, whose tiers hold ranks, and the sizes for which they exist."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import hans_npu
from dense_cases import (
    BLOCK,
    TABLE_BYTES,
    bytes_of,
    encode,
    make,
    reference_stream,
    reference_table,
)
from dense_tiers import tiered
from hans_npu import dense

ops = torch.ops.hans
DTYPES = [torch.uint8, torch.float8_e4m3fn, torch.int16, torch.int32, torch.int64]
VERSION_AT = 4


def with_alphabet(size, widths, seed, **options):
    """(x, table), where the ranks of x suit the tiers."""
    ranks, table = tiered(size, widths, seed=seed, **options)
    alphabet = torch.randperm(256, generator=torch.Generator().manual_seed(seed)).byte()
    end = 1 + sum(2**width for width in widths)
    table[end : end + 256] = alphabet
    return alphabet[ranks.long()], table


def check(x, table, device="cpu"):
    expected = reference_stream(x, table)
    assert expected[VERSION_AT] == 2
    assert torch.equal(encode(x.to(device), table.to(device)).cpu(), expected)
    assert bytes_of(ops.dense_decode(expected.to(device), x.shape, x.dtype)) == bytes_of(x)
    return expected


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_nibbles_get_an_alphabet_on_every_backend(backend, dtype):
    x = make("nibbles", (2 * BLOCK + 777,), dtype)
    x[:BLOCK] = make("noise", (BLOCK,), dtype)  # A plain section holds bytes, not ranks.
    x[2 * BLOCK :].view(torch.uint8).fill_(7)  # So does a constant one.
    like = make("nibbles", (3 * BLOCK,), dtype)
    with backend.active():
        table = dense.fit_table(like.to(backend.device)).cpu()
        stream = check(x, table, backend.device).to(backend.device)
        part = ops.dense_decode(stream, [9001], dtype, BLOCK + 301)
    assert torch.equal(table, reference_table(like))
    assert bytes_of(part) == bytes_of(x[BLOCK + 301 :][:9001])


def test_every_path_translates_every_byte(cpu_path):
    x, table = with_alphabet(BLOCK + 999, [1, 1], 0, low_bits=3, escape=0.4, strays=30)
    assert len(x.unique()) == 256
    assert len(check(x, table)) < 0.8 * len(x)


@given(
    st.sampled_from([1, 63, 1000, BLOCK // 2 + 1, BLOCK + 257]),
    st.lists(st.integers(1, 4), max_size=4),
    st.integers(0, 5),
    st.integers(0, 999),
)
def test_any_tiers_go_with_any_alphabet(backend, size, widths, low_bits, seed):
    with backend.active():
        check(
            *with_alphabet(size, widths, seed, low_bits=low_bits, strays=seed % 3), backend.device
        )


def test_an_alphabet_that_lacks_a_byte_is_not_used(backend):
    x, table = with_alphabet(999, [2], 0)
    table[5 + 255] = table[5]
    with backend.active():
        stream = encode(x.to(backend.device), table.to(backend.device)).cpu()
    assert stream[VERSION_AT] == 1
    assert torch.equal(stream, reference_stream(x, table))


def test_floats_never_have_an_alphabet(backend):
    x = make("weights", (999,), torch.bfloat16)
    table = torch.arange(TABLE_BYTES).byte()
    with backend.active():
        assert encode(x.to(backend.device), table.to(backend.device))[VERSION_AT].item() == 1


@pytest.mark.parametrize("length", [16, 30, 16 + 5 + 255])
def test_a_stream_cut_within_its_alphabet_is_refused(backend, length):
    x, table = with_alphabet(999, [2], 0)
    cut = encode(x, table)[:length].clone().to(backend.device)
    with backend.active(), pytest.raises(hans_npu.CorruptDataError):
        hans_npu.decompress(hans_npu.CompressedTensor(cut, x.shape, x.dtype))


@pytest.mark.parametrize("dtype", [torch.int8, torch.int32], ids=str)
@pytest.mark.parametrize("spread", [1.5, 2, 2.5, 3, 3.5])
def test_packed_int4_is_within_two_points_of_its_entropy(dtype, spread):
    values = torch.randn((2, 1 << 18), generator=torch.Generator().manual_seed(0)) * spread
    low, high = values.round().clamp(-8, 7).char()
    x = low & 15 | high << 4
    entropy = (
        torch.special.entr(x.view(torch.uint8).bincount() / len(x)).sum() / torch.tensor(256).log()
    )
    assert hans_npu.compress(x.view(dtype)).nbytes / len(x) <= entropy + 0.02


def test_rows_that_were_once_fp16_shrink_among_others():
    x = make("weights", (64, BLOCK), torch.float32)
    before = len(encode(x))
    x[:4] = x[:4].half()
    assert torch.equal(dense.fit_table(x), reference_table(x))
    # Thirteen bits of each such value are zero.
    assert before - len(encode(x)) > 12 / 8 * 4 * BLOCK
