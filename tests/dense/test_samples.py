"""Stored streams of each version, which every later release must read."""

import zipfile
from pathlib import Path

import pytest
import torch

from dense_cases import LAYOUT_DTYPES, as_tensor, bytes_of
from hans_npu import reference

SAMPLES = Path(__file__).parents[1] / "samples"
STORED = [(1, dtype) for dtype in LAYOUT_DTYPES]
STORED += [(2, dtype) for dtype in (torch.uint8, torch.float8_e4m3fn, torch.int32)]


@pytest.mark.parametrize(("version", "dtype"), STORED, ids=str)
def test_stored_streams_decode(backend, version, dtype):
    with zipfile.ZipFile(SAMPLES / f"dense-v{version}.zip") as samples:
        names = [name for name in samples.namelist() if name.endswith(f"-{dtype}.stream")]
        assert len(names) >= 3
        for name in names:
            stream, words = samples.read(name), samples.read(name.replace(".stream", ".words"))
            assert stream[4] == version
            assert reference.dense.decode(stream).tobytes() == words
            with backend.active():
                decoded = torch.ops.hans.dense_decode(
                    as_tensor(stream).to(backend.device), [len(words) // dtype.itemsize], dtype
                )
            assert bytes_of(decoded) == words
