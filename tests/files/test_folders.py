import hashlib
import json
import os
import shutil

import pytest
import safetensors.torch
import torch

from checkpoint_cases import assert_same, contents, flip, model_folder, tensors
from dense_cases import make
from hans_npu import CorruptDataError, load_file, restored, save_file
from hans_npu.files import (
    UnsupportedFileError,
    _convert,
    compress_path,
    config,
    decompress_path,
    verify_path,
)

SHARD = "model-1-of-2.safetensors"
INDEX = "model.safetensors.index.json"


@pytest.fixture
def model(tmp_path):
    return model_folder(tmp_path / "model")


@pytest.fixture
def small(model, tmp_path):
    return compress_path(model, tmp_path / "small").output


def test_a_folder_comes_back_byte_for_byte(model, small, tmp_path):
    original, compressed = contents(model), contents(small)
    changed = {name for name in compressed if compressed[name] != original.get(name)}
    assert changed == {SHARD, "model-2-of-2.safetensors", "config.json", "hans_npu.json"}
    assert json.loads(compressed["config.json"]) == {
        "name": "é",
        "eps": 1e-5,
        "quantization_config": {"quant_method": "hans_npu", "version": 1},
    }
    shares = []
    decompress_path(small, tmp_path / "back", progress=shares.append)
    assert contents(tmp_path / "back") == original
    assert shares == sorted(shares) and shares[-1] == 1
    assert sorted(os.listdir(tmp_path)) == ["back", "model", "small"]


def test_the_hub_cache_s_links_become_files(model, tmp_path):
    snapshot = tmp_path / "snapshot"
    snapshot.mkdir()
    for path in model.iterdir():
        (snapshot / path.name).symlink_to(f"../model/{path.name}")
    compress_path(snapshot, tmp_path / "small")
    decompress_path(tmp_path / "small", tmp_path / "back")
    assert contents(tmp_path / "back") == contents(model)
    assert not any(path.is_symlink() for path in (tmp_path / "small").rglob("*"))
    with pytest.raises(FileExistsError, match="overlaps the source"):
        compress_path(snapshot, model, force=True)


def hub_repository(model, folder):
    """Two revisions that share their blobs, as huggingface_hub lays them out."""
    (folder / "blobs").mkdir(parents=True)
    (folder / "refs").mkdir()
    (folder / "refs" / "main").write_text("b")
    for name, data in contents(model).items():
        for link in (folder / "snapshots" / revision / name for revision in "ab" if data):
            (blob := folder / "blobs" / hashlib.sha1(data).hexdigest()).write_bytes(data)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(os.path.relpath(blob, link.parent))
    return folder


def links(folder):
    return {p.relative_to(folder): p.readlink() for p in folder.rglob("*") if p.is_symlink()}


def test_a_hub_repository_folder_shrinks_and_keeps_its_links(model, tmp_path):
    weights = {"w": make("weights", (300, 300), torch.bfloat16)}
    safetensors.torch.save_file(weights, model / "big.safetensors")
    repository = hub_repository(model, tmp_path / "models--org--name")
    summary = compress_path(repository, small := tmp_path / "small")
    sizes = [
        sum(path.lstat().st_size for path in folder.rglob("*") if path.is_file())
        for folder in (small, repository)
    ]
    assert sizes[0] < 0.8 * sizes[1] and sum(file.is_weights for file in summary.files) == 3
    assert_same(load_file(small / "snapshots/b/big.safetensors"), weights)
    assert "hans_npu" in (small / "snapshots/b/config.json").read_text()
    decompress_path(small, tmp_path / "back")
    assert contents(tmp_path / "back") == contents(repository)
    assert links(tmp_path / "back") == links(repository)

    shutil.copytree(small, tmp_path / "without links")
    decompress_path(tmp_path / "without links", tmp_path / "again")
    assert contents(tmp_path / "again") == contents(repository)
    (small / "snapshots/a/tokenizer.model").unlink()
    with pytest.raises(CorruptDataError, match=r"a/tokenizer\.model: is missing"):
        verify_path(small)


def test_the_repository_folder_of_a_compressed_model_restores(model, small, tmp_path):
    decompress_path(hub_repository(small, tmp_path / "repository"), tmp_path / "back")
    files = {name: data for name, data in contents(model).items() if name != "empty"}
    assert contents(tmp_path / "back/snapshots/b") == files


def test_a_link_to_a_folder_inside_is_not_stored_twice(model, tmp_path):
    (tmp_path / "run").mkdir()
    model.rename(tmp_path / "run/step-1")
    (tmp_path / "run/latest").symlink_to("step-1")
    summary = compress_path(tmp_path / "run", tmp_path / "small")
    assert not any(file.name.startswith("latest") for file in summary.files)
    decompress_path(tmp_path / "small", tmp_path / "back")
    assert contents(tmp_path / "back/latest") == contents(tmp_path / "run/step-1")


def test_restored_gives_a_plain_copy_and_removes_it(model, small, tmp_path):
    (room := tmp_path / "room").mkdir()
    with pytest.raises(KeyError), restored(str(small), dir=room) as plain:
        assert plain.name == "small" and contents(plain) == contents(model)
        raise KeyError
    with restored(small / SHARD) as plain:
        assert plain.read_bytes() == (model / SHARD).read_bytes()
    assert not plain.parent.exists()
    with restored(model) as plain:
        assert plain == model
    flip(small / SHARD, -9)
    with pytest.raises(CorruptDataError), restored(small, dir=room):
        pass
    assert os.listdir(room) == [] and (model / SHARD).exists()


def test_what_else_real_folders_hold(model, tmp_path):
    (model / ".git").mkdir()
    (model / ".git" / "HEAD").write_text("ref")
    (model / f"._{SHARD}").write_bytes(b"\0\5\26\7")
    (model / "pytorch_model.bin").write_bytes(b"PK\3\4")
    (model / "model.safetensors.index.fp16.json").write_text('{"weight_map": {"a": "absent"}}')
    (model / SHARD).chmod(0o600)
    assert compress_path(model, tmp_path / "small").left_out == [".git"]
    decompress_path(tmp_path / "small", tmp_path / "back")
    shutil.rmtree(model / ".git")
    assert contents(tmp_path / "back") == contents(model)
    assert (tmp_path / "small" / SHARD).stat().st_mode & 0o777 == 0o600


def test_an_earlier_quantization_config_is_kept_inside_ours(model, tmp_path):
    (model / "config.json").write_text('{"quantization_config": {"quant_method": "fp8"}}')
    compress_path(model, tmp_path / "small")
    ours = json.loads((tmp_path / "small" / "config.json").read_text())["quantization_config"]
    assert (ours["quant_method"], ours["original"]) == ("hans_npu", {"quant_method": "fp8"})


def test_several_compressed_models_restore_at_once(model, tmp_path):
    for name in "ab":
        compress_path(model, tmp_path / "many" / name)
    decompress_path(tmp_path / "many", tmp_path / "back")
    assert contents(tmp_path / "back" / "a") == contents(tmp_path / "back" / "b") == contents(model)


def test_a_folder_written_by_save_file_restores_to_a_plain_one(tmp_path):
    (saved := tmp_path / "saved").mkdir()
    save_file(tensors(), saved / "model.safetensors")
    marked = {"size": 1, "quantization_config": config.quantization_config()}
    (saved / "config.json").write_text(json.dumps(marked))
    assert decompress_path(saved, tmp_path / "back").unchecked == ["config.json"]
    assert json.loads((tmp_path / "back" / "config.json").read_text()) == {"size": 1}


def test_verify_names_every_damaged_or_missing_file(small, tmp_path):
    assert verify_path(small).unchecked == []
    flip(small / SHARD, -9)
    flip(small / "tokenizer.model", 0)
    save_file({"other": torch.zeros(1)}, small / "model-2-of-2.safetensors")
    (small / "pooling" / "config.json").unlink()
    with pytest.raises(CorruptDataError) as caught:
        verify_path(small)
    named = {line.split(": ")[0].removeprefix(f"{small}/") for line in caught.value.args}
    assert named == {SHARD, "model-2-of-2.safetensors", "tokenizer.model", "pooling/config.json"}
    with pytest.raises(CorruptDataError):
        decompress_path(small, tmp_path / "back")
    assert not (tmp_path / "back").exists()


@pytest.mark.parametrize("name", ["hans_npu.json", "config.json", INDEX])
def test_a_flipped_bit_in_any_part_of_the_json_is_caught(small, name):
    for at in range(0, (small / name).stat().st_size, 5):
        flip(small / name, at, at % 8)
        with pytest.raises((CorruptDataError, UnsupportedFileError)):
            verify_path(small)
        flip(small / name, at, at % 8)


def test_edits_are_kept_when_allowed(small, tmp_path):
    text = (small / "config.json").read_text()
    (small / "config.json").write_text(text.replace("1E-5", "0.5"))
    (small / "tokenizer.model").unlink()
    (small / "README.md").write_text("new")
    summary = decompress_path(small, tmp_path / "back", allow_changes=True)
    assert summary.unchecked == ["README.md", "config.json"]
    assert json.loads((tmp_path / "back" / "config.json").read_text()) == {"name": "é", "eps": 0.5}


@pytest.mark.parametrize("shard", ["../outside.safetensors", "/outside.safetensors", "a/../../b"])
def test_an_index_cannot_lead_outside(model, tmp_path, shard):
    (model / INDEX).write_text(json.dumps({"weight_map": {"x": shard}}))
    with pytest.raises(UnsupportedFileError, match="outside its folder"):
        compress_path(model, tmp_path / "small")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda m: (m / SHARD).unlink(), f"names '{SHARD}', which is missing"),
        (lambda m: (m / "dangling").symlink_to("absent"), "link to absent, which is missing"),
        (lambda m: (m / "pooling" / "loop").symlink_to(".."), "links to a folder that holds it"),
        (lambda m: os.mkfifo(m / "pipe"), "is a pipe or a device"),
        (lambda m: (m / "config.json").write_text("{"), "config.json: is not valid JSON"),
        (lambda m: (m / "config.json").write_text("{}", "utf-16"), "config.json: is not UTF-8"),
        (lambda m: (m / "hans_npu.json").write_text("{}"), "marks a compressed folder"),
        (lambda m: save_file({}, m / SHARD), "already compressed"),
    ],
)
def test_a_bad_folder_is_refused_and_nothing_is_written(model, tmp_path, spoil, message):
    spoil(model)
    with pytest.raises((CorruptDataError, UnsupportedFileError), match=message):
        compress_path(model, tmp_path / "small")
    assert os.listdir(tmp_path) == ["model"]


def test_the_source_is_never_a_target(model, tmp_path):
    (tmp_path / "alias").symlink_to(model)
    before = contents(model)
    pairs = [(model, target) for target in (model, model / "in", tmp_path, tmp_path / "alias")]
    pairs += [(model / SHARD, target) for target in (model, tmp_path / "alias" / SHARD)]
    for source, target in pairs:
        with pytest.raises(FileExistsError, match="overlaps the source"):
            compress_path(source, target, force=True)
    assert contents(model) == before


def test_force_replaces_an_earlier_output_but_nothing_else(model, small):
    (model / "tokenizer.model").unlink()
    with pytest.raises(FileExistsError, match="--force"):
        compress_path(model, small)
    compress_path(model, small, force=True)
    assert not (small / "tokenizer.model").exists()

    (small / "pooling" / "thesis.tex").write_text("years of work")
    before = contents(small)
    with pytest.raises(FileExistsError, match=r"thesis\.tex"):
        compress_path(model, small, force=True)
    assert contents(small) == before


def test_a_file_goes_into_a_folder_and_a_folder_into_an_empty_one(model, tmp_path):
    (tmp_path / "ready").mkdir()
    compress_path(model, tmp_path / "ready")
    verify_path(tmp_path / "ready")
    assert compress_path(model / SHARD, f"{tmp_path}/new/").output == tmp_path / "new" / SHARD
    with pytest.raises(FileExistsError, match="--force"):
        compress_path(model / SHARD, tmp_path / "new")


def test_a_source_that_changes_meanwhile_is_refused(model, tmp_path):
    with pytest.raises(CorruptDataError, match="changed while it was being read"):
        compress_path(
            model / SHARD, tmp_path / "small", progress=lambda _: os.utime(model / SHARD, (1, 1))
        )
    assert os.listdir(tmp_path) == ["model"]


def test_a_wrong_encoding_is_caught_before_the_output_appears(model, tmp_path, monkeypatch):
    real = _convert.compress_each
    monkeypatch.setattr(_convert, "compress_each", lambda xs, *rest: real([-x for x in xs], *rest))
    with pytest.raises(CorruptDataError, match="does not decode to the file"):
        compress_path(model / SHARD, tmp_path / "small")
    assert os.listdir(tmp_path) == ["model"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "openai-community/gpt2",
        "sentence-transformers/all-MiniLM-L6-v2",
        "google-t5/t5-small",
        "timm/resnet18.a1_in1k",
        "facebook/dinov2-small",
        "openai/whisper-tiny",
    ],
)
def test_hub_models_come_back_with_the_same_sha256(name, tmp_path):
    from hans_npu_cli import hub

    def hashes(folder):
        files = (path for path in folder.rglob("*") if path.is_file())
        return {p.relative_to(folder): hashlib.sha256(p.read_bytes()).digest() for p in files}

    source = hub.resolve(name)
    weights = [f for f in compress_path(source, tmp_path / "small").files if f.is_weights]
    decompress_path(tmp_path / "small", tmp_path / "back")
    assert hashes(tmp_path / "back") == hashes(source)
    share = sum(f.compressed_bytes for f in weights) / sum(f.original_bytes for f in weights)
    print(f"{name}: {share:.4f}")
    assert share < 0.9
    for folder in ("small", "back"):
        shutil.rmtree(tmp_path / folder)
