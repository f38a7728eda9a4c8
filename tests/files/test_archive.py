"""The files of torch.save and torch.distributed.checkpoint, compressed without unpickling."""

import io
import os
import pickle
import random
import zipfile

import pytest
import torch
import torch.distributed.checkpoint as dcp

import hans_npu
from checkpoint_cases import contents, flip, model_folder
from dense_cases import make
from hans_npu import CorruptDataError
from hans_npu.files import UnsupportedFileError, compress_path, decompress_path, verify_path
from hans_npu.files._torch_files import TorchFile
from hans_npu_cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore:torch.distributed is")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def state(updates=0):
    def weight(seed):
        x = make("weights", (256, 256), torch.bfloat16, seed=seed)
        x.view(torch.int16).view(-1)[::100] += updates
        return x

    moments = {at: {"step": torch.tensor(3.0), "exp_avg": weight(at)} for at in range(3)}
    return {"model": {"a.weight": weight(7), "b.weight": weight(8)}, "state": moments, "epoch": 2}


def saved(value, **options):
    torch.save(value, buffer := io.BytesIO(), **options)
    return buffer.getvalue()


def round_trip(data, name="file.pt"):
    """Returns the share that it was compressed to."""
    with open(name, "wb") as file:
        file.write(data)
    compress_path(name, "small", archive=True, force=True)
    decompress_path("small", "back", force=True)
    with open("back", "rb") as file:
        assert file.read() == data
    return os.path.getsize("small") / max(len(data), 1)


def training_folder(folder, updates=0):
    model_folder(folder)
    torch.save(state(updates), folder / "optimizer.pt")
    torch.save({"last_epoch": 2}, folder / "scheduler.pt")
    torch.save(state()["state"][0], folder / "old.pt", _use_new_zipfile_serialization=False)
    dcp.save(state(updates), checkpoint_id=folder / "sharded")
    return folder


def test_a_training_folder_comes_back_with_nothing_unpickled(tmp_path, monkeypatch):
    old, new = training_folder(tmp_path / "old"), training_folder(tmp_path / "new", updates=1)
    for module, names in ((pickle, ("load", "loads", "Unpickler")), (torch, ("load",))):
        for name in names:
            monkeypatch.setattr(module, name, None)
    assert main(["compress", "old", "small", "--archive"]) == 0
    assert main(["compress", "new", "delta", "--archive", "--base", "small"]) == 0
    assert main(["decompress", "small", "back"]) == 0
    assert main(["decompress", "delta", "later", "--base", "old"]) == 0
    assert contents(tmp_path / "back") == contents(old)
    assert contents(tmp_path / "later") == contents(new)
    plain, small, delta = (contents(tmp_path / name) for name in ("old", "small", "delta"))
    for name in ("optimizer.pt", "sharded/__0_0.distcp"):
        assert len(small[name]) < 0.7 * len(plain[name])
        assert len(delta[name]) < 0.03 * len(plain[name])
    assert all(small[name] == plain[name] for name in ("scheduler.pt", "old.pt"))
    assert contents(compress_path(old, "copied").output)["optimizer.pt"] == plain["optimizer.pt"]


def test_an_archived_file_is_checked_and_cannot_be_taken_for_a_plain_one(tmp_path):
    (tmp_path / "run").mkdir()
    torch.save(state(), "run/model.bin")
    with pytest.raises(UnsupportedFileError, match="--archive"):
        compress_path("run", "small")
    compress_path("run", "small", archive=True)
    with pytest.raises(UnsupportedFileError, match="already compressed"):
        compress_path("small", "twice", archive=True)
    with pytest.raises(UnsupportedFileError, match="archived torch file"):
        hans_npu.load_file("small/model.bin")
    with pytest.raises((pickle.UnpicklingError, RuntimeError, IndexError, EOFError, KeyError)):
        torch.load("small/model.bin")
    with hans_npu.restored("small/model.bin") as plain:
        assert torch.load(plain)["epoch"] == 2
    for at in (*range(0, 130, 7), 1000, -1):
        flip(tmp_path / "small/model.bin", at)
        with pytest.raises((CorruptDataError, UnsupportedFileError)):
            verify_path("small")
        flip(tmp_path / "small/model.bin", at)


class Runs:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize("protocol", [2, 4])
def test_names_dtypes_and_shapes_are_read_off_the_pickle(protocol):
    shared = torch.zeros(3000)
    value = {
        "code": Runs(),
        "linear": torch.nn.Parameter(torch.zeros(40, 50, dtype=torch.float16)),
        "fp8": torch.zeros(2, 3, 4, 100, dtype=torch.float8_e4m3fn),
        "bytes": torch.zeros(4096, dtype=torch.uint8),
        "dtype": torch.float64,
        "views": [shared[5:], shared],
        "__metadata__": torch.zeros(300, dtype=torch.complex128),
        "state": [{"m": torch.zeros(600, dtype=torch.int32)} for _ in range(2)],
    }
    round_trip(saved(value, pickle_protocol=protocol))
    with TorchFile("file.pt") as file:
        assert [entry[:3] for entry in file.plain.entries[1::2]] == [
            ("linear", "F16", (40, 50)),
            ("fp8", "F8_E4M3", (2, 3, 4, 100)),
            ("bytes", "U8", (4096,)),
            ("views", "F32", (3000,)),
            ("__metadata__#1", "F64", (600,)),
            ("m", "I32", (600,)),
            ("m#1", "I32", (600,)),
        ]
    assert not os.path.exists("ran")


def test_a_state_dict_is_a_delta_from_the_same_weights_in_safetensors():
    hans_npu.save_file(state()["model"], "base.safetensors")
    torch.save(state(1)["model"], "model.bin")
    compress_path("model.bin", "delta", archive=True, base="base.safetensors")
    assert os.path.getsize("delta") < 0.03 * os.path.getsize("model.bin")


def rezipped(data, method):
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(out := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name), method)
        new.comment = b"a comment"
    return out.getvalue()


def test_other_ways_to_write_the_archives():
    one = saved(state())
    assert round_trip(rezipped(one, zipfile.ZIP_STORED)) < 0.7
    assert round_trip(b"raw" + one + one + bytes(40_000) + one + b"more", "x.distcp") < 0.7
    for data in (rezipped(one, zipfile.ZIP_DEFLATED), one[:-30], one[:4], saved({})):
        assert round_trip(data) > 0
    round_trip(b"", "empty.distcp")


def test_a_damaged_torch_file_still_comes_back_as_it_is():
    good, chance = saved({"a": torch.ones(600), "b": torch.ones(700, 2)}), random.Random(0)
    for _ in range(25):
        data = bytearray(good)
        for _ in range(3):
            data[chance.choice([*range(4, 400), *range(-650, 0)])] = chance.choice([0, 1, 255, 40])
        round_trip(bytes(data))
