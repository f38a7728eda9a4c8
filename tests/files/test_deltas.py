"""Files and folders that are stored as their difference from a base."""

import json
import os
import shutil
from pathlib import Path

import huggingface_hub
import pytest
import safetensors.torch
import torch

import hans_npu
from checkpoint_cases import assert_same, contents, flip, tensors
from dense_cases import make
from hans_npu import CorruptDataError, WrongBaseError, load_file, safe_open, save_file
from hans_npu.files import (
    UnsupportedFileError,
    compress_path,
    decompress_path,
    original_config,
    verify_path,
)
from hans_npu_cli.main import main

SAMPLE = Path(__file__).parents[1] / "samples" / "checkpoint-v2"


def step(count):
    """The weights after some updates, each of one value in a hundred."""
    weights = {f"w{at}": make("weights", (200, 300), torch.bfloat16, seed=at) for at in range(4)}
    for update in range(count):
        for x in weights.values():
            x.view(torch.int16).view(-1)[update::100] += 1
    return weights | tensors()


def folder_of(weights, folder, shards=1):
    folder.mkdir(parents=True)
    for at in range(shards):
        some = {name: weights[name].contiguous() for name in list(weights)[at::shards]}
        safetensors.torch.save_file(some, folder / f"model-{at}-of-{shards}.safetensors")
    (folder / "config.json").write_text('{"size": 1}')
    return folder


def size(folder):
    return sum(map(len, filter(None, contents(folder).values())))


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *_, **__: pytest.fail("hub"))


@pytest.fixture
def old(tmp_path):
    return folder_of(step(0), tmp_path / "old", shards=3)


@pytest.fixture
def new(tmp_path):
    return folder_of(step(1), tmp_path / "new", shards=2)


@pytest.fixture
def delta(old, new, tmp_path):
    return compress_path(new, tmp_path / "delta", base=old).output


def bases(old):
    save_file(step(0), "one.safetensors", codec="flat")
    held = {name: hans_npu.compress(x) for name, x in step(0).items()}
    strided = step(0) | {"w0": step(0)["w0"].T.contiguous().T}
    return [old, compress_path(old, "small").output, "one.safetensors", step(0), held, strided]


def test_any_form_of_the_base_makes_and_reads_the_same_delta(old):
    forms = bases(old)
    for base, other in zip(forms, [*forms[1:], forms[0]], strict=True):
        save_file(step(1), "delta", {"format": "pt"}, base=base)
        assert os.path.getsize("delta") < 0.03 * size(old)
        assert_same(load_file("delta", base=other), step(1))


def test_the_calls_of_safe_open_on_a_delta(backend, old):
    with backend.active():
        save_file({name: x.to(backend.device) for name, x in step(1).items()}, "delta", base=old)
        with safe_open("delta", device=backend.device, base=old) as file:
            assert_same({"w0": file.get_tensor("w0")}, {"w0": step(1)["w0"]})
            assert_same({"w0": file.get_slice("w0")[5:9]}, {"w0": step(1)["w0"][5:9]})
            alone = file.get_compressed("w1")
            assert_same({"w1": hans_npu.decompress(alone)}, {"w1": step(1)["w1"]})


def test_a_folder_comes_back_from_a_base_that_is_sharded_otherwise(old, new, delta, tmp_path):
    assert size(delta) < 0.04 * size(new)
    again = compress_path(folder_of(step(0), tmp_path / "five", shards=5), "small").output
    assert verify_path(delta, base=again).base == str(old)
    decompress_path(delta, "back", base=again)
    assert contents(tmp_path / "back") == contents(new)
    with hans_npu.restored(delta, base=old) as plain:
        assert contents(plain) == contents(new)
    with pytest.raises(UnsupportedFileError, match="--base"):
        original_config(delta)


def test_tensors_may_be_added_dropped_reshaped_or_cast(old, tmp_path):
    weights = step(1)
    del weights["ids"]
    weights["added"] = torch.ones(3)
    weights["w0"] = weights["w0"].view(300, 200)
    weights["w1"] = torch.cat([weights["w1"], weights["w2"][:2]])
    weights["w2"] = weights["w2"][:150]
    weights["norm.bias"] = weights["norm.bias"].half()
    weights["embed.weight"] = weights["embed.weight"][:, :7]
    new = folder_of(weights, tmp_path / "new")
    assert compress_path(new, "delta", base=old).codecs == {"delta": 7, "dense": 3}
    assert size(tmp_path / "delta") < 0.04 * size(new)
    decompress_path("delta", "back", base=old)
    assert contents(tmp_path / "back") == contents(new)


def test_a_base_with_nothing_in_common_is_not_needed(new):
    assert compress_path(new, "small", base={"other": torch.ones(2)}).base is None
    assert verify_path("small").base is None and original_config("small") == {"size": 1}


def test_parts_whose_tensors_share_names_each_find_their_own(tmp_path):
    for name, steps in (("old", (0, 5)), ("new", (1, 6)), ("swapped", (5, 0))):
        for part, count in zip(("encoder", "encoder_2"), steps, strict=True):
            folder_of(step(count), tmp_path / name / part)
    compress_path("new", "delta", base="old")
    assert abs(size(tmp_path / "delta/encoder") - size(tmp_path / "delta/encoder_2")) < 200
    verify_path("delta", base="swapped")


def test_a_chain_is_followed_or_given(tmp_path):
    previous = folder_of(step(0), tmp_path / "run/0")
    for count in (1, 2, 3):
        latest = folder_of(step(count), tmp_path / f"plain{count}", shards=count)
        previous = compress_path(latest, f"run/{count}", base=previous).output
    decompress_path("run/3", "back", base="run/2")
    assert contents(tmp_path / "back") == contents(latest)
    verify_path("run/3", base="plain2")
    os.rename("run", "moved")
    verify_path("moved/3", base="moved/2")
    os.rename("moved/0", "first")
    with pytest.raises(UnsupportedFileError, match=r"moved/1/.*delta from .*/run/0: .* further"):
        verify_path("moved/3", base="moved/2")
    verify_path("moved/3", base=["moved/2", "moved/1", "first"])
    with pytest.raises(UnsupportedFileError, match="from the latest to the first"):
        verify_path("moved/3", base=["first", "moved/1", "moved/2"])
    with pytest.raises(UnsupportedFileError, match="base of itself"):
        verify_path("moved/3", base=["moved/2", "moved/2"])


def test_a_long_chain_keeps_few_files_open():
    save_file({"x": torch.zeros(9)}, "0")
    for at in range(1, 13):
        save_file({"x": torch.full((9,), float(at))}, str(at), base=str(at - 1))
    with safe_open("12", base="11") as file:
        assert (
            sum("test_a_long" in os.path.realpath(f) for f in Path("/proc/self/fd").iterdir()) == 1
        )
        assert file.get_tensor("x").eq(12).all()


@pytest.mark.parametrize("command", ["verify delta", "decompress delta back"])
@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("", "is a delta from {old}: give that with --base"),
        ("--base new", "delta from {old}, and the base given, {new}, has other values"),
        ("--base few", "has no tensor of this name"),
        ("--base ./absent", "absent: No such file"),
    ],
)
def test_a_missing_or_wrong_base_is_named(old, new, delta, capsys, command, option, cause):
    folder_of(tensors(), old.with_name("few"))
    assert main(f"{command} {option}".split()) == 3
    [line] = capsys.readouterr().err.splitlines()
    assert cause.format(old=old, new=new) in line and not os.path.exists("back")


def test_damage_is_not_taken_for_a_wrong_base(old, new, delta):
    shard = delta / "model-0-of-2.safetensors"
    with pytest.raises(WrongBaseError):
        load_file(shard, base=new)
    with pytest.raises(UnsupportedFileError, match=f"delta from {old}"):
        load_file(shard)
    flip(shard, -1)
    with pytest.raises(CorruptDataError, match="damaged"):
        load_file(shard, base=old)


def test_the_base_is_never_overwritten(old, new, delta):
    before, shard = contents(old), old / "model-0-of-3.safetensors"
    for write in (
        lambda: save_file(step(1), shard, base=shard),
        lambda: compress_path(new, old, base=old, force=True),
        lambda: compress_path(new, old, base=delta, force=True),
        lambda: decompress_path(delta, old, base=old, force=True),
    ):
        with pytest.raises(FileExistsError, match="overlaps the base"):
            write()
    assert contents(old) == before


def test_a_delta_made_by_hand_is_saved_only_with_its_base():
    made = {"w0": hans_npu.compress(step(1)["w0"], base=step(0)["w0"])}
    with pytest.raises(ValueError, match="'w0' is a delta"):
        save_file(made, "delta")
    with pytest.raises(ValueError, match="pass base="):
        save_file(step(1), "delta", codec="delta")
    save_file(made, "delta", base=step(0))
    assert_same(load_file("delta", base=step(0)), {"w0": step(1)["w0"]})


def test_a_base_from_the_hub_is_named_with_its_commit(old, new, tmp_path, monkeypatch, capsys):
    snapshot = shutil.copytree(old, tmp_path / "cache/models--org--name/snapshots/c0ffee")
    asked = []
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(
        huggingface_hub,
        "snapshot_download",
        lambda name, revision, **_: asked.append((name, revision)) or str(snapshot),
    )
    assert main(["compress", "new", "delta", "--base", "org/name"]) == main(["info", "delta"]) == 0
    assert "needs the base org/name@c0ffee" in capsys.readouterr().out
    assert main(["info", "delta", "--json"]) == 0
    [named] = json.loads(capsys.readouterr().out)["bases"]
    assert main(["verify", "delta", "--base", named]) == 0
    assert asked == [("org/name", None), ("org/name", "c0ffee")]
    save_file(step(2), "next", base="delta")
    assert_same(load_file("next", base="delta"), step(2))


def test_the_stored_sample_gives_back_its_original(tmp_path):
    decompress_path(SAMPLE / "compressed", "back", base=SAMPLE / "base")
    assert contents(tmp_path / "back") == contents(SAMPLE / "original")
