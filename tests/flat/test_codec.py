"""The flat codec through `compress` and `decompress`, against the reference."""

import math
import struct
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import hans_npu
from flat_cases import KINDS, SHAPES, matrix, words
from hans_npu import _codecs
from hans_npu.reference import flat as reference

SAMPLE = Path(__file__).parents[1] / "samples" / "tensor-v1-flat.bin"
OTHER_SHAPES = [
    (),
    (1,),
    (700,),
    (1024,),
    (3, 5, 128),
    (4, 8, 40),
    (3, 7, 11),
    (2, 0, 64),
    (2, 256),
]


def shaped(shape, kind="mixed"):
    return matrix(kind, (1, math.prod(shape))).view(shape)


def same(a, b):
    return a.shape == b.shape and np.array_equal(words(a.flatten()), words(b.flatten()))


@pytest.mark.parametrize("kind", KINDS)
def test_every_path_writes_and_reads_the_references_bytes(kind):
    for shape in SHAPES:
        x = matrix(kind, shape)
        expected = reference.encode(words(x if x.numel() else x.reshape(0, 0)))
        for path in hans_npu.cpu.paths():
            with hans_npu.cpu.force_path(path):
                c = hans_npu.compress(x, codec="flat")
                assert c.payload.numpy().tobytes() == expected, (path, shape)
                assert same(hans_npu.decompress(c), x), (path, shape)


def test_every_bit_pattern_comes_back(cpu_path):
    patterns = torch.arange(-(2**15), 2**15).to(torch.int16).view(torch.bfloat16)
    shuffled = patterns[torch.randperm(2**16, generator=torch.Generator().manual_seed(0))]
    for x in (patterns, shuffled):
        assert same(hans_npu.decompress(hans_npu.compress(x, codec="flat")), x)


def test_threads_do_not_change_the_bytes():
    x, before = matrix("mixed", (530, 2100)), torch.get_num_threads()
    expected = reference.encode(words(x))
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            for c in hans_npu.compress([x, x], codec="flat"):
                assert c.payload.numpy().tobytes() == expected
                assert same(hans_npu.decompress(c), x)
    finally:
        torch.set_num_threads(before)


@pytest.mark.parametrize("kind", ["normal", "pruned", "zero_rows", "row_scales"])
def test_weights_take_twelve_bits(kind):
    x = matrix(kind, (128, 1024))
    assert hans_npu.compress(x, codec="flat").nbytes <= 0.765 * x.nbytes


@given(st.integers(0, 40), st.integers(0, 700), st.sampled_from(["any_bits", "column_scales"]))
def test_nothing_grows_by_more_than_two_percent_and_a_header(rows, columns, kind):
    x = matrix(kind, (rows, columns))
    size = hans_npu.compress(x, codec="flat").nbytes
    assert size <= hans_npu.flat.stream_bound(x.shape) <= 1.02 * x.nbytes + 560


@pytest.mark.parametrize("shape", OTHER_SHAPES, ids=str)
def test_any_shape_and_its_rows(backend, shape):
    x = shaped(shape)
    with backend.active():
        c = hans_npu.compress(x.to(backend.device), codec="flat")
        assert c.codec == "flat" and same(hans_npu.decompress(c), x)
        indices = [0, -1, slice(1, None), slice(1, 1), slice(None, None, 2), [-1, 0, 0]]
        for index in indices if shape else []:
            assert same(c[index], x[index]), index


@given(st.sampled_from([(47, 321), (40, 576), (33, 10)]), st.data())
def test_any_rows_of_a_matrix(shape, data):
    x = matrix("mixed", shape)
    c = hans_npu.compress(x, codec="flat")
    index = data.draw(st.slices(shape[0]).filter(lambda s: (s.step or 1) > 0))
    chosen = data.draw(st.lists(st.integers(0, shape[0] - 1), min_size=1))
    for path in hans_npu.cpu.paths():
        with hans_npu.cpu.force_path(path):
            assert same(c[index], x[index]) and same(c[chosen], x[chosen])


@pytest.mark.parametrize("shape", [(70, 321), (70, 2, 128), (70, 8, 48), (70, 3, 11)], ids=str)
@pytest.mark.parametrize(
    "rows", [range(0), range(17, 35), range(69, 70), range(3, 60, 19)], ids=str
)
def test_the_bytes_fetched_for_rows_are_enough(shape, rows):
    x = matrix("mixed", (70, math.prod(shape[1:]))).view(shape)
    whole = hans_npu.compress(x, codec="flat").payload
    partial = hans_npu.CompressedTensor(torch.full_like(whole, 0xFF), shape, x.dtype, "flat")

    def fetch(start, end):
        partial.payload[start:end] = whole[start:end]

    codec = _codecs.codec_named("flat")
    codec.fetch_rows(partial, rows, fetch)
    assert same(codec.decode_rows(partial, rows), x[rows.start : rows.stop : rows.step])
    if len(shape) == 2 and len(rows) == 1:
        assert (partial.payload == whole).float().mean() < 0.3


def test_strided_inputs_and_outputs():
    x = matrix("mixed", (130, 70)).T
    out = torch.empty(130, 70, dtype=x.dtype).T
    assert hans_npu.decompress(hans_npu.compress(x, codec="flat"), out=out) is out
    assert same(out, x)


def test_other_dtypes_use_dense():
    tensors = [torch.ones(4, 64, dtype=d) for d in (torch.float16, torch.bfloat16, torch.int8)]
    compressed = hans_npu.compress(tensors, codec="flat")
    assert [c.codec for c in compressed] == ["dense", "flat", "dense"]
    assert all(map(torch.equal, hans_npu.decompress(compressed), tensors))


def test_it_takes_no_table():
    x = matrix("normal", (16, 64))
    with pytest.raises(ValueError, match="no table"):
        hans_npu.compress(x, codec="flat", table=hans_npu.dense.fit_table(x))


def test_the_stored_sample_opens():
    c = hans_npu.CompressedTensor.from_bytes(SAMPLE.read_bytes())
    expected = np.fromfile(SAMPLE.with_name("tensor-v1-flat.values"), "<u2").reshape(20, 600)
    assert c.codec == "flat" and np.array_equal(words(hans_npu.decompress(c)), expected)
    assert hans_npu.compress(hans_npu.decompress(c), codec="flat").to_bytes() == SAMPLE.read_bytes()


@pytest.mark.parametrize(
    ("at", "field", "value", "message"),
    [
        (0, "<I", 0, "HNSF"),
        (4, "<I", 2, "version 2"),
        (8, "<Q", 19, "19 x 128, not 20 x 128"),
        (24, "<Q", 2**63, "truncated"),
        (32, "<I", 4, "invalid entry"),
        (38, "<B", 33, "invalid entry"),
        (39, "<B", 3, "invalid entry"),
        (-4, "<B", 4, "exception outside"),
        (-3, "<B", 128, "exception outside"),
    ],
)
def test_damage_is_named(at, field, value, message):
    x = torch.ones(20, 128, dtype=torch.bfloat16)
    x[19, 5] = 1e-20
    c = hans_npu.compress(x, codec="flat")
    struct.pack_into(field, c.payload.numpy(), at, value)
    for read in (lambda: hans_npu.decompress(c), lambda: hans_npu.linear(x[:1], c)):
        with pytest.raises(hans_npu.CorruptDataError, match=message):
            read()


@given(st.data())
def test_damaged_streams_read_as_the_reference_reads_them(data):
    c = hans_npu.compress(matrix("mixed", (20, 600)), codec="flat")
    places = st.integers(0, 150) | st.integers(c.nbytes - 2000, c.nbytes - 1)
    for at in data.draw(st.lists(places, min_size=1, max_size=3)):
        c.payload[at] ^= data.draw(st.integers(1, 255))
    try:
        expected = reference.decode(c.payload.numpy().tobytes())
    except ValueError:
        expected = None
    for path in hans_npu.cpu.paths():
        with hans_npu.cpu.force_path(path):
            if expected is None or expected.shape != c.shape:
                with pytest.raises(hans_npu.CorruptDataError):
                    torch.ops.hans.flat_decode(c.payload, c.shape)
            else:
                assert np.array_equal(
                    words(torch.ops.hans.flat_decode(c.payload, c.shape)), expected
                )


def test_a_payload_of_another_length_or_dtype_is_refused():
    c = hans_npu.compress(matrix("normal", (16, 64)), codec="flat")
    longer = torch.cat([c.payload, c.payload[:4]])
    for payload, dtype in ((c.payload[:-4], c.dtype), (longer, c.dtype), (c.payload, torch.half)):
        with pytest.raises(hans_npu.CorruptDataError):
            hans_npu.decompress(hans_npu.CompressedTensor(payload, c.shape, dtype, "flat"))
