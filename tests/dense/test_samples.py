"""Stored streams of version 1, which every later release must read."""

import zipfile
from pathlib import Path

import pytest
import torch

from dense_cases import LAYOUT_DTYPES, as_tensor, bytes_of
from hans_npu import reference

SAMPLES = Path(__file__).parents[1] / "samples" / "dense-v1.zip"


@pytest.mark.parametrize("dtype", LAYOUT_DTYPES, ids=str)
def test_stored_streams_decode(backend, dtype):
    with zipfile.ZipFile(SAMPLES) as samples:
        names = [name for name in samples.namelist() if name.endswith(f"-{dtype}.stream")]
        assert len(names) >= 3
        for name in names:
            stream, words = samples.read(name), samples.read(name.replace(".stream", ".words"))
            assert reference.dense.decode(stream).tobytes() == words
            with backend.active():
                decoded = torch.ops.hans.dense_decode(
                    as_tensor(stream).to(backend.device), [len(words) // dtype.itemsize], dtype
                )
            assert bytes_of(decoded) == words
