import struct
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import torch
from xxhash import xxh3_64_intdigest

from codec_cases import CODECS
from dense_cases import LAYOUT_DTYPES, bytes_of, make
from hans_npu import CompressedTensor, CorruptDataError, compress, decompress
from hans_npu._codecs import container

SAMPLES = Path(__file__).parents[1] / "samples"
from_bytes = CompressedTensor.from_bytes


def sample_values():
    """Integer arithmetic, so that no random generator can change them."""
    steps = torch.arange(5 * 300, dtype=torch.int64)
    return (0x3C00 + steps * steps * 7919 % 509).to(torch.int16).view(torch.bfloat16).view(5, 300)


@pytest.mark.parametrize("codec", ["dense", "hans"])
def test_stored_samples_decode_and_are_written_alike(codec):
    stored = (SAMPLES / f"tensor-v1-{codec}.bin").read_bytes()
    c = from_bytes(stored)
    assert (c.codec, c.shape, c.dtype) == (codec, (5, 300), torch.bfloat16)
    assert bytes_of(decompress(c)) == bytes_of(sample_values())
    assert c.to_bytes() == stored


def test_the_bytes_are_as_documented():
    c = compress(make("noise", (3, 100_000), torch.int8))
    payload = bytes_of(c.payload)
    size = len(payload)
    described = b"HNSC\x01\x00\x02\x02"
    described += bytes([size & 127 | 128, size >> 7 & 127 | 128, size >> 14, 3, 0xA0, 0x8D, 0x06])
    seed = xxh3_64_intdigest(described)
    sums = xxh3_64_intdigest(payload[:262144], seed), xxh3_64_intdigest(payload[262144:], seed + 1)
    assert c.to_bytes() == described + struct.pack("<3Q", seed, *sums) + payload


@pytest.mark.parametrize("codec", CODECS)
def test_every_flipped_bit_is_caught(codec):
    data = bytearray(compress(sample_values(), codec).to_bytes())
    for bit in range(8 * len(data)):
        data[bit // 8] ^= 1 << bit % 8
        with pytest.raises(CorruptDataError):
            from_bytes(data)
        data[bit // 8] ^= 1 << bit % 8


def test_every_truncation_and_any_addition_is_named():
    data = compress(sample_values()).to_bytes()
    for size in range(len(data)):
        with pytest.raises(CorruptDataError, match="truncated"):
            from_bytes(data[:size])
    with pytest.raises(CorruptDataError, match="followed by other data"):
        from_bytes(data + b"\0")


def test_the_damaged_chunk_is_named():
    data = bytearray(compress(make("noise", (700_000,), torch.uint8)).to_bytes())
    data[300_000] ^= 1
    with pytest.raises(CorruptDataError, match="bytes 262144 to 524288"):
        from_bytes(data)


def test_a_newer_version_and_foreign_data_are_named():
    data = compress(sample_values()).to_bytes()
    with pytest.raises(CorruptDataError, match=r"version 2.*newer hans_npu"):
        from_bytes(data[:4] + b"\x02" + data[5:])
    with pytest.raises(CorruptDataError, match="not a compressed tensor"):
        from_bytes(b"PK\x03\x04" + data)


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("shape", [(5, 299), (2**20, 2**20), (2**61,), (0, 2**62, 2**62)])
def test_a_false_shape_under_true_checksums_is_refused_without_allocating(codec, shape):
    payload = compress(sample_values()[:, :200], codec).payload.numpy().data
    data = container.pack_head(codec, torch.bfloat16, shape, payload) + payload
    tracemalloc.start()
    with pytest.raises(CorruptDataError):
        from_bytes(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 20


@pytest.mark.parametrize("dtype", LAYOUT_DTYPES)
@pytest.mark.parametrize(
    "shape", [(), (0,), (1,) * 30, (100,), (3, 4, 5, 64), (16385,), (600, 1024)]
)
def test_noise_barely_grows(dtype, shape):
    x = make("noise", shape, dtype)
    assert len(compress(x).to_bytes()) <= x.nbytes * 1.001 + 128


def test_any_buffer_is_read_and_none_is_kept():
    data = compress(sample_values()).to_bytes()
    array = np.frombuffer(data, np.uint8).copy()
    loaded = [from_bytes(b) for b in (array, array.data, torch.from_numpy(array).view(-1, 1, 1))]
    array[:] = 0
    assert [c.to_bytes() for c in loaded] == [data] * 3
