"""The bytes of deltas, judged by the reference."""

import itertools
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch

import hans_npu
from delta_cases import BLOCK_BYTES, CHANGES, HEADER_BYTES, pair, reference_stream, words_view
from dense_cases import ARRANGEMENTS, KINDS, LAYOUT_DTYPES, as_tensor, bytes_of, make, words_of
from hans_npu import CompressedTensor, compress, decompress, reference
from hans_npu._codecs.delta import base_of, fingerprints

SAMPLES = Path(__file__).parents[1] / "samples" / "delta-v1.zip"


def assert_like_the_reference(new, old):
    expected = reference_stream(new, old)
    assert reference.delta.decode(bytes_of(expected), words_of(old)).tobytes() == bytes_of(new)
    for path in hans_npu.cpu.paths():
        with hans_npu.cpu.force_path(path):
            delta = compress(new, base=old)
            assert torch.equal(delta.payload, expected), path
            assert bytes_of(decompress(delta, base=old)) == bytes_of(new), path
            held = old.clone()
            decompress(delta, base=held, out=held)
            assert bytes_of(held) == bytes_of(new), path


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("dtype", LAYOUT_DTYPES, ids=str)
def test_every_path_writes_the_references_bytes(dtype, change):
    assert_like_the_reference(*pair(change, (1203,), dtype, "columns"))


@pytest.mark.parametrize("change", ["few", "wild", "quarter", "mixed"])
@pytest.mark.parametrize("dtype", [torch.uint8, torch.bfloat16, torch.float64], ids=str)
def test_whole_blocks(dtype, change):
    assert_like_the_reference(*pair(change, (2 * BLOCK_BYTES // dtype.itemsize + 5,), dtype))


@pytest.mark.parametrize("kind", ["pruned", "noise", "constant"])
@pytest.mark.parametrize("dtype", LAYOUT_DTYPES, ids=str)
def test_zeros_nans_and_subnormals(dtype, kind):
    assert_like_the_reference(*pair("tuned", (700,), dtype, kind))


@pytest.mark.parametrize("count", [0, 1, 3, 4, 5, 127, 128, 129, 16383, 16384, 16385])
def test_sizes_around_each_boundary(count):
    for change in ("one", "few"):
        assert_like_the_reference(*pair(change, (count,), torch.bfloat16))


@pytest.mark.parametrize("dtype", ARRANGEMENTS, ids=str)
def test_every_dtype_comes_back(dtype):
    for change, shape in itertools.product(["few", "tuned"], [(), (0, 3), (37, 50)]):
        new, old = pair(change, shape, dtype)
        delta = CompressedTensor.from_bytes(compress(new, base=old).to_bytes())
        back = decompress(delta, base=old)
        assert (delta.codec, back.shape, back.dtype) == ("delta", new.shape, dtype)
        assert bytes_of(back) == bytes_of(new)


@pytest.mark.parametrize("dtype", LAYOUT_DTYPES, ids=str)
def test_never_more_than_a_header_above_dense(dtype):
    for kind, old_kind in itertools.product(KINDS, ["weights", "constant"]):
        new = make(kind, (260, 64), dtype)
        spotted = new.clone()
        words_view(spotted)[::31] += 1
        for old in (make(old_kind, new.shape, dtype, seed=5), spotted):
            delta = compress(new, base=old)
            assert delta.nbytes <= compress(new).nbytes + HEADER_BYTES
            assert bytes_of(decompress(delta, base=old)) == bytes_of(new)


def test_columns_that_dense_evens_out_do_not_hide_it():
    new = torch.arange(64).remainder(8).exp2().bfloat16().expand(2048, 64).contiguous()
    old = new.clone()
    words_view(old)[::97] += 1
    assert compress(new, base=old).nbytes <= compress(new).nbytes + HEADER_BYTES


def test_sizes_are_near_the_entropy():
    generator = torch.Generator().manual_seed(0)
    master, noise = 0.1 * torch.randn(2, 1 << 20, generator=generator)
    old, stepped, tuned = ((master + size * noise).bfloat16() for size in (0, 1e-5, 0.1))
    assert compress(stepped, base=old).nbytes * 8 < 13 * (stepped != old).sum()
    assert compress(tuned, base=old).nbytes < 0.47 * old.nbytes
    assert compress(old, base=old).nbytes == HEADER_BYTES + 2 * old.nbytes // BLOCK_BYTES


def test_a_container_calls_it_codec_three():
    assert compress(torch.ones(3), base=torch.zeros(3)).to_bytes()[:6] == b"HNSC\x01\x03"


def test_threads_do_not_change_the_bytes():
    new, old = pair("mixed", (1200, 1000), torch.bfloat16)
    before, streams = torch.get_num_threads(), []
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            delta = compress(new, base=old)
            streams.append(bytes_of(delta.payload))
            assert bytes_of(decompress(delta, base=old)) == bytes_of(new)
    finally:
        torch.set_num_threads(before)
    assert streams[0] == streams[1]
    assert base_of(delta) == reference.delta.fingerprint(bytes_of(old))


def test_fingerprints_tell_near_misses_apart(cpu_path):
    x = make("weights", (256, 128), torch.bfloat16)
    halves, zeros = x.view(2, -1), torch.zeros_like(x)
    others = [x, -x, x.flip(0), x.flip(1), x.t(), x.roll(1), halves.flip(0), zeros, -zeros]
    for row in range(1, 128):
        for column, bit in itertools.product((0, 1), (1, -0x8000)):
            others.append(x.clone())
            others[-1].view(torch.int16)[[0, row], column] ^= bit
    found = fingerprints(others)
    assert len(set(found)) == len(others)
    assert found[:9] == [reference.delta.fingerprint(bytes_of(y)) for y in others[:9]]


def test_no_two_flipped_bits_in_a_lane_cancel():
    keys = (reference.delta._mix(np.arange(256, 512)) | 1).astype(np.int64)
    weights = np.concatenate([keys[0::2], (keys[0::2] << 16) + keys[1::2]])
    moves = (weights[:, None] << np.arange(16)).ravel()
    assert len(set(np.concatenate([moves, -moves]) % 2**32)) == 2 * len(moves)


@pytest.mark.parametrize("dtype", LAYOUT_DTYPES, ids=str)
def test_stored_streams_decode(backend, dtype):
    with zipfile.ZipFile(SAMPLES) as samples:
        base = as_tensor(samples.read(f"{dtype}.base")).view(dtype)
        names = [name for name in samples.namelist() if name.endswith(f"-{dtype}.stream")]
        assert len(names) >= 3
        for name in names:
            stream, words = samples.read(name), samples.read(name.replace(".stream", ".words"))
            assert reference.delta.decode(stream, words_of(base)).tobytes() == words
            delta = CompressedTensor(as_tensor(stream), base.shape, dtype, "delta")
            with backend.active():
                decoded = decompress(delta.to(backend.device), base=base.to(backend.device))
            assert bytes_of(decoded) == words
