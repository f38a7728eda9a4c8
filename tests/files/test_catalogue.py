"""Compressed files that the safetensors library writes, as it does for `save_pretrained`."""

import base64
import json
import zlib
from pathlib import Path

import pytest
import safetensors.torch

import hans_npu
from checkpoint_cases import assert_same, tensors
from hans_npu.files import UnsupportedFileError, _format, decompress_path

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


def test_the_stored_sample_loads():
    loaded = hans_npu.load_file(SAMPLES / "catalogue-v1.safetensors")
    assert loaded["ids"].tolist() == [list(range(50))] and loaded["scalar"].item() == 2.5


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
    containers, metadata = parts()
    metadata[KEY] = base64.b64encode(zlib.compress(json.dumps(catalogue).encode())).decode()
    safetensors.torch.save_file({"ids": containers["ids"]}, tmp_path / "file", metadata)
    with pytest.raises(hans_npu.CorruptDataError):
        hans_npu.load_file(tmp_path / "file")
