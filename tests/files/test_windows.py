"""Dense tensors that are verified and decoded a few chunks at a time, as they are read."""

import os
import signal

import pytest
import torch

from checkpoint_cases import assert_same, flip
from dense_cases import make
from hans_npu import CorruptDataError, load_file, safe_open, save_file
from hans_npu._codecs.container import CHUNK_BYTES, checksum
from hans_npu.files import _windows
from hans_npu.files._checkpoint import Checkpoint


@pytest.fixture(scope="module")
def saved():
    return {
        "a_few_runs": make("weights", (3001, 1100), torch.bfloat16),
        "b_empty": torch.empty(0, 3, dtype=torch.bfloat16),
        "c_constant": torch.ones(700_000, dtype=torch.bfloat16),
        "d_noise": make("noise", (500_001,), torch.int16),
        "e_one": torch.tensor(3, dtype=torch.int8),
    }


@pytest.fixture
def path(tmp_path, saved):
    save_file(saved, tmp_path / "model.safetensors")
    return tmp_path / "model.safetensors"


@pytest.fixture(params=[1, 3], autouse=True)
def threads(request):
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield
    torch.set_num_threads(before)


def test_no_payload_is_read_whole(path, saved, monkeypatch):
    monkeypatch.delattr(Checkpoint, "read_compressed")
    monkeypatch.delattr(Checkpoint, "_read_together")
    assert_same(load_file(path), saved)
    with safe_open(path) as file:
        assert_same({name: file.get_tensor(name) for name in saved}, saved)


def test_damage_in_any_chunk_is_named(path):
    for at in range(CHUNK_BYTES // 2, path.stat().st_size, CHUNK_BYTES):
        flip(path, at)
        with pytest.raises(CorruptDataError, match=r"tensor '\w+': damaged data"):
            load_file(path)
        flip(path, at)


def test_a_file_cut_short_while_open_is_named(path):
    with safe_open(path) as file:
        os.truncate(path, 3 * CHUNK_BYTES)
        with pytest.raises(CorruptDataError, match=r"tensor 'a_few_runs'.*truncated"):
            file.get_tensors()


def test_ctrl_c_stops_a_load_early(path, monkeypatch):
    torch.set_num_threads(1)
    calls = []

    def interrupted(chunk, seed):
        calls.append(seed)
        if len(calls) == 2:
            signal.raise_signal(signal.SIGINT)
        return checksum(chunk, seed)

    monkeypatch.setattr(_windows, "checksum", interrupted)
    with pytest.raises(KeyboardInterrupt):
        load_file(path)
    assert len(calls) == 2
