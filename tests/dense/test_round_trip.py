"""Every implementation writes the reference's bytes and reads them back."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dense_cases import (
    ARRANGEMENTS,
    BLOCK,
    KINDS,
    LAYOUT_DTYPES,
    TABLE_BYTES,
    bytes_of,
    encode,
    make,
    reference_stream,
    reference_table,
    words_of,
)
from hans_npu import dense, reference
from hans_npu._codecs.dense import Dense

ops = torch.ops.hans
SIZES = [0, 1, 2, 63, 64, 65, 1000, BLOCK - 1, BLOCK, BLOCK + 1, 2 * BLOCK + 777]
seeds = st.integers(0, 2**32 - 1)


def check(x, table, device="cpu"):
    expected = reference_stream(x, table)
    assert torch.equal(encode(x.to(device), table.to(device)).cpu(), expected)
    assert bytes_of(ops.dense_decode(expected.to(device), x.shape, x.dtype)) == bytes_of(x)


@pytest.mark.parametrize("dtype", ARRANGEMENTS, ids=str)
def test_the_reference_reads_what_it_writes(dtype):
    for kind in KINDS:
        x = make(kind, (70, 256), dtype)
        stream = reference_stream(x, dense.fit_table(x))
        assert (reference.dense.decode(bytes_of(stream)) == words_of(x)).all()


@pytest.mark.parametrize("dtype", LAYOUT_DTYPES, ids=str)
def test_every_path_gives_the_reference_bytes(cpu_path, dtype):
    for kind in KINDS:
        x = make(kind, (261, 192), dtype)
        check(x, dense.fit_table(x))


@pytest.mark.parametrize("dtype", ARRANGEMENTS, ids=str)
def test_every_backend_takes_every_dtype(backend, dtype):
    x = make("columns", (131, 128), dtype)
    with backend.active():
        check(x, reference_table(x), backend.device)


@pytest.mark.parametrize("size", SIZES)
def test_sizes_around_groups_and_blocks(backend, size):
    x = make("weights", (size,), torch.bfloat16)
    with backend.active():
        check(x, reference_table(x), backend.device)


@given(st.sampled_from(LAYOUT_DTYPES), st.sampled_from(KINDS), st.sampled_from(SIZES), seeds)
def test_a_stale_table_stays_lossless(backend, dtype, kind, size, seed):
    table = dense.fit_table(make(KINDS[seed % len(KINDS)], (128, 64), dtype, seed))
    with backend.active():
        check(make(kind, (size,), dtype, seed), table, backend.device)


@given(st.sampled_from(LAYOUT_DTYPES), st.sampled_from([1, 4, 32, 128, 256]), seeds)
def test_any_bytes_are_a_table(backend, dtype, spread, seed):
    # Tables and data drawn from few values match often, and repeat symbols within a tier.
    generator = torch.Generator().manual_seed(seed)
    table = torch.randint(spread, (TABLE_BYTES,), generator=generator).byte()
    table[0] |= 0x30
    raw = torch.randint(min(spread + 1, 6), ((BLOCK + 99) * dtype.itemsize,), generator=generator)
    with backend.active():
        check(raw.byte().view(dtype), table, backend.device)


@given(
    st.sampled_from(list(ARRANGEMENTS)),
    st.sampled_from(KINDS),
    st.sampled_from([(), (5,), (64,), (9000,), (300, 96), (65, 1024), (3, 1100, 64), (4, 9001)]),
    seeds,
)
def test_fitting_makes_the_reference_table(backend, dtype, kind, shape, seed):
    x = make(kind, shape, dtype, seed)
    with backend.active():
        assert torch.equal(dense.fit_table(x.to(backend.device)).cpu(), reference_table(x))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_every_bit_pattern_survives(backend, dtype):
    patterns = torch.arange(2**16).to(torch.int16).view(dtype)
    x = make("weights", (16, 2**16), dtype)[:4].T.contiguous()
    x[:, 0] = patterns
    with backend.active():
        check(x, reference_table(make("columns", (256, 64), dtype)), backend.device)


def test_the_thread_count_does_not_change_the_bytes():
    tensors = [make("mixed", (size, 64), torch.bfloat16, size) for size in (40000, 0, 3, 5000)]
    expected = [reference_stream(x, dense.fit_table(x)) for x in tensors]
    before = torch.get_num_threads()
    try:
        for threads in (1, 2, 5):
            torch.set_num_threads(threads)
            for x, stream, wanted in zip(tensors, Dense().encode(tensors), expected, strict=True):
                assert torch.equal(stream, wanted)
                assert bytes_of(ops.dense_decode(stream, x.shape, x.dtype)) == bytes_of(x)
    finally:
        torch.set_num_threads(before)


def test_an_output_larger_than_the_caches(cpu_path):
    x = make("weights", (257, 1001), torch.float32).repeat(17, 1)
    stream = encode(x)
    assert torch.equal(ops.dense_decode(stream, x.shape, x.dtype), x)
    assert torch.equal(ops.dense_decode(stream, [x.numel() - 3], x.dtype, 3), x.view(-1)[3:])


@given(st.sampled_from(LAYOUT_DTYPES), st.integers(0, 3 * BLOCK), st.integers(0, 3 * BLOCK))
def test_any_range_decodes_alone(backend, dtype, one, other):
    x = make("columns", (3 * BLOCK // 192, 192), dtype)
    stream = encode(x).to(backend.device)
    first, last = sorted((one, other))
    with backend.active():
        part = ops.dense_decode(stream, [last - first], dtype, first)
    assert bytes_of(part) == bytes_of(x.view(-1)[first:last])


@pytest.mark.parametrize("shape", [(500, 96), (3, 20001), (40000,), (9, 0), (7, 5, 3)])
@pytest.mark.parametrize("index_type", [torch.int32, torch.int64])
def test_rows_are_gathered(backend, shape, index_type):
    x = make("weights", shape, torch.bfloat16)
    stream = encode(x).to(backend.device)
    indices = torch.randint(shape[0], (5, 4), generator=torch.Generator().manual_seed(0))
    with backend.active():
        rows = ops.dense_gather(stream, shape, x.dtype, indices.to(backend.device, index_type).T)
    assert torch.equal(rows.cpu(), x[indices.T])


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.bool, torch.complex64], ids=str)
def test_strides_do_not_change_the_bytes(backend, dtype):
    base = make("noise", (50, 70), dtype)
    before = bytes_of(base)
    bits = torch.uint8 if dtype == torch.bool else dtype
    for view in (lambda t: t.T, lambda t: t[1::3, 5:60:2], lambda t: t[:1].expand(9, 70)):
        expected = view(base.view(bits)).contiguous().view(dtype)
        x = view(base.to(backend.device))
        out = torch.empty(x.shape[::-1], dtype=dtype, device=backend.device).T
        with backend.active():
            stream = encode(x)
            ops.dense_decode.out(stream, out=out)
        assert torch.equal(stream.cpu(), encode(expected))
        assert bytes_of(out.view(bits)) == bytes_of(expected)
    assert bytes_of(base) == before


def test_a_lazy_conjugate_is_stored_by_value():
    x = make("weights", (100,), torch.complex64).add(1j).conj()
    assert torch.equal(ops.dense_decode(encode(x), x.shape, x.dtype), x.resolve_conj())


@pytest.mark.slow
def test_past_two_to_the_thirty_one_values():
    x = make("weights", (2**20 + 1,), torch.bfloat16).repeat(2049)
    (stream,) = Dense().encode([x])
    assert torch.equal(ops.dense_decode(stream, [5000], x.dtype, 2**31), x[2**31 :][:5000])
    assert torch.equal(ops.dense_decode(stream, x.shape, x.dtype), x)
