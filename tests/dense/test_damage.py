"""The reference, the CPU and both chips refuse the same streams, and read the others alike."""

import numpy as np
import pytest
import torch

import hans_npu
from dense_cases import BLOCK, bytes_of, encode, make
from hans_npu import reference

ops = torch.ops.hans
VERSION_AT, TABLE_AT = 4, 16


def verdict_of_the_reference(stream):
    try:
        return reference.dense.decode(bytes_of(stream)).tobytes()
    except ValueError:
        return None


def verdict(stream, x):
    status = torch.zeros(1, dtype=torch.int32)
    try:
        out = ops.dense_decode(stream, x.shape, x.dtype, status=status)
    except hans_npu.CorruptDataError:  # The CPU raises, where a kernel sets the status.
        return None
    return None if status.item() else bytes_of(out)


def damaged(clean, random, count):
    """Copies of a stream. Their layout and number of words stay, since the caller states those."""
    front = min(len(clean), 400)
    for size in random.integers(front, size=4):
        yield clean[:size].clone()
    for version in range(4):
        yield clean.index_fill(0, torch.tensor(VERSION_AT), version)
    for _ in range(count):
        stream = clean.clone()
        place = random.integers(TABLE_AT, random.choice([TABLE_AT + 40, front, len(clean)]))
        if random.random() < 0.2:
            stream[place : place + random.integers(1, 300)] = int(random.choice([0, 0xFF]))
        else:
            stream[place] ^= 1 << int(random.integers(8))
        yield stream


@pytest.mark.parametrize(
    ("kind", "dtype", "words", "version", "count"),
    [
        ("nibbles", torch.uint8, 9001, 2, 60),
        ("nibbles", torch.int32, 9001, 2, 30),
        ("nibbles", torch.float8_e4m3fn, 2 * BLOCK + 999, 2, 30),
        ("weights", torch.bfloat16, 2 * BLOCK + 999, 1, 30),
    ],
    ids=str,
)
def test_every_decoder_gives_the_references_verdict(kind, dtype, words, version, count):
    like = make(kind, (3 * BLOCK,), dtype)
    x = like[:words]
    clean = encode(x, hans_npu.dense.fit_table(like))
    assert clean[VERSION_AT] == version
    streams = list(damaged(clean, np.random.default_rng(0), count))
    expected = [verdict_of_the_reference(stream) for stream in streams]
    assert 8 < expected.count(None) < len(streams) - 8
    assert [verdict(stream, x) for stream in streams] == expected
    for soc in ["Ascend910B1", "Ascend950PR"]:
        with hans_npu.simulate(soc, 1):
            assert [verdict(stream, x) for stream in streams] == expected
