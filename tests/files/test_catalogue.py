"""Compressed files that the safetensors library writes, as it does for `save_pretrained`."""

import base64
import json
import zlib
from pathlib import Path

import pytest
import safetensors.torch
import torch
from xxhash import xxh3_64_intdigest

import hans_npu
from checkpoint_cases import assert_same, tensors
from dense_cases import make
from hans_npu._codecs import container
from hans_npu.files import UnsupportedFileError, _format, decompress_path, verify_path

SAMPLES = Path(__file__).parents[1] / "samples"
KEY = "hans_npu.catalogue"


def parts():
    return _format.for_another_writer((n, hans_npu.compress(x)) for n, x in tensors().items())


def test_a_shard_loads_and_decompresses(tmp_path):
    containers, metadata = parts()
    del containers["ids"]
    expected = {name: tensors()[name] for name in containers}
    safetensors.torch.save_file(containers, tmp_path / "small", metadata | {"format": "pt"})
    assert_same(hans_npu.load_file(tmp_path / "small"), expected)
    decompress_path(tmp_path / "small", tmp_path / "plain")
    assert_same(safetensors.torch.load_file(tmp_path / "plain"), expected)
    assert safetensors.safe_open(tmp_path / "plain", "pt").metadata() == {"format": "pt"}


@pytest.mark.parametrize("version", [1, 2])
def test_the_stored_sample_loads(version, tmp_path):
    loaded = hans_npu.load_file(SAMPLES / f"catalogue-v{version}.safetensors")
    assert loaded["ids"].tolist() == [list(range(50))] and loaded["scalar"].item() == 2.5
    decompress_path(SAMPLES / f"catalogue-v{version}.safetensors", tmp_path / "plain")
    assert_same(safetensors.torch.load_file(tmp_path / "plain"), loaded)


def test_mixed_dtypes_are_read_though_their_order_is_not_the_plain_one(tmp_path):
    mixed = {
        f"{at:02}": make("weights", (50_000 if at == 0 else 40,), dtype, seed=at)
        for at, dtype in enumerate([torch.bfloat16, torch.float32, torch.int8] * 4)
    }
    entries, metadata = _format.for_another_writer(
        zip(mixed, hans_npu.compress(list(mixed.values())), strict=True)
    )
    safetensors.torch.save_file(entries, tmp_path / "small", metadata)
    verify_path(tmp_path / "small")
    assert_same(hans_npu.load_file(tmp_path / "small"), mixed)


def test_the_metadata_does_not_grow_with_the_model():
    assert parts()[1] == _format.for_another_writer([])[1]


def with_catalogue_1(path, stored, catalogue):
    packed = base64.b64encode(
        zlib.compress(json.dumps(catalogue, separators=(",", ":")).encode())
    ).decode()
    entry = torch.frombuffer(bytearray(stored), dtype=torch.uint8)
    safetensors.torch.save_file({"ids": entry}, path, {"hans_npu.version": "1", KEY: packed})


def test_a_small_shard_of_a_huge_model_in_version_1_loads(tmp_path):
    stored = hans_npu.compress(tensors()["ids"]).to_bytes()
    head = xxh3_64_intdigest(stored[: container.parse_head(memoryview(stored), len(stored)).size])
    name = "model.layers.{}.mlp.experts.{}.down_proj.input_scale"
    others = {name.format(*divmod(at, 384)): ["F32", [1], 2**63] for at in range(140_000)}
    with_catalogue_1(tmp_path / "file", stored, others | {"ids": ["I64", [1, 50], head]})
    assert_same(hans_npu.load_file(tmp_path / "file"), {"ids": tensors()["ids"]})


def test_no_flip_in_the_header_changes_a_tensor(tmp_path):
    containers, metadata = parts()
    good, expected = safetensors.torch.save(containers, metadata), tensors()
    for at in range(8 + int.from_bytes(good[:8], "little")):
        damaged = bytearray(good)
        damaged[at] ^= 1 << at % 8
        (tmp_path / "file").write_bytes(damaged)
        try:
            assert_same(hans_npu.load_file(tmp_path / "file"), expected)
        except (hans_npu.CorruptDataError, UnsupportedFileError):
            continue


def test_one_tensor_cannot_stand_in_for_another(tmp_path):
    ones = tensors()["ids"]
    containers, metadata = _format.for_another_writer(
        zip("ab", hans_npu.compress([ones, ones + 1]), strict=True)
    )
    safetensors.torch.save_file({"a": containers["b"]}, tmp_path / "file", metadata)
    with pytest.raises(hans_npu.CorruptDataError, match="damaged head"):
        hans_npu.load_file(tmp_path / "file")


@pytest.mark.parametrize(
    "catalogue",
    [
        [],
        {},
        {"ids": 1},
        {"ids": ["I64", [1, 50]]},
        {"ids": ["X", [1, 50], 0]},
        {"ids": [[], [1, 50], 0]},
        {"ids": ["I64", [-1], 0]},
        {"ids": ["I64", [2**40], 0]},
        {"ids": ["I64", [1e999], 0]},
        {"ids": ["I64", [1] * 100, 0]},
        {"ids": ["I64", [1, 50], None]},
    ],
    ids=str,
)
def test_a_malformed_catalogue_is_refused(catalogue, tmp_path):
    with_catalogue_1(tmp_path / "file", hans_npu.compress(tensors()["ids"]).to_bytes(), catalogue)
    with pytest.raises(hans_npu.CorruptDataError):
        hans_npu.load_file(tmp_path / "file")
