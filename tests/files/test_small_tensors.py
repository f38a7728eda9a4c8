"""The paths that many small tensors take, against those that any tensor takes."""

import os

import pytest
import safetensors.torch
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import hans_npu
from checkpoint_cases import assert_same, flip, tensors
from dense_cases import make
from hans_npu import CorruptDataError, load_file, safe_open, save_file
from hans_npu.files import _header, _small, compress_path, decompress_path


def experts(count=70):
    kinds = [(torch.bfloat16, (2048, 1)), (torch.float32, ()), (torch.int8, (3, 7))]
    kinds += [(torch.complex64, (5,)), (torch.float16, (0, 4))]
    return {
        f"experts.{at}.{dtype}": make("weights", shape, dtype, seed=at)
        for at in range(count)
        for dtype, shape in kinds
    }


@pytest.mark.parametrize("codec", ["dense", "flat"])
def test_they_come_back_by_every_path(tmp_path, codec):
    saved = experts()
    save_file(saved, tmp_path / "saved", codec=codec)
    safetensors.torch.save_file(saved, tmp_path / "plain")
    compress_path(tmp_path / "plain", tmp_path / "small", codec=codec)
    for name in ("saved", "small", "plain"):
        loaded = load_file(tmp_path / name)
        assert_same(loaded, saved)
        assert all(x.untyped_storage().nbytes() == x.nbytes for x in loaded.values())
        with safe_open(tmp_path / name) as file:
            assert_same({key: file.get_tensor(key) for key in saved}, saved)
    decompress_path(tmp_path / "small", tmp_path / "back")
    assert (tmp_path / "back").read_bytes() == (tmp_path / "plain").read_bytes()


def test_the_fast_path_is_the_one_taken(tmp_path, monkeypatch):
    monkeypatch.setattr(hans_npu.CompressedTensor, "__init__", None)
    save_file(experts(), tmp_path / "file")
    assert_same(load_file(tmp_path / "file"), experts())


def test_a_view_among_them_is_saved_as_its_values(tmp_path):
    saved = experts(4) | {"t": torch.rand(4, 6).T, "c": torch.ones(3, dtype=torch.cfloat).conj()}
    save_file(saved, tmp_path / "file")
    assert_same(load_file(tmp_path / "file"), {n: x.resolve_conj() for n, x in saved.items()})


def test_tensors_that_differ_do_not_share_a_table(tmp_path, monkeypatch):
    x = make("weights", (4096,), torch.bfloat16)
    saved = {f"scale.{at}": x * 2.0 ** (at % 7 * 6) for at in range(64)}
    save_file(saved, tmp_path / "shared")
    monkeypatch.setattr(_small, "_SHARING", 1)
    save_file(saved, tmp_path / "own")
    assert os.path.getsize(tmp_path / "shared") < 1.01 * os.path.getsize(tmp_path / "own")


def test_a_flip_in_any_byte_of_one_is_caught_and_named(tmp_path):
    path, x = tmp_path / "file", torch.arange(24, dtype=torch.int16)
    save_file({f"{at:02}": x + 0 for at in range(20)}, path)
    for at in range(1, 1 + len(hans_npu.compress(x).to_bytes())):
        flip(path, -at, at % 8)
        with pytest.raises(CorruptDataError, match="tensor '19'"):
            load_file(path)
        flip(path, -at, at % 8)


def test_one_that_is_kept_outlives_its_neighbours(tmp_path):
    save_file({str(at): torch.full((2048,), float(at)) for at in range(40)}, tmp_path / "file")
    kept = dict(list(load_file(tmp_path / "file").items())[::3])
    assert all(x.eq(int(name)).all() for name, x in kept.items())


COMPACT = safetensors.torch.save(dict(list(tensors().items())[:4]), {"a": "b"})
COMPACT = COMPACT[: 8 + int.from_bytes(COMPACT[:8], "little")]


def outcome(parse, raw):
    try:
        return parse(raw)
    except CorruptDataError:
        return None


@settings(max_examples=400)
@given(st.integers(8, len(COMPACT)), st.integers(0, 2), st.text('01,:"{}[] \\-.\nF', max_size=2))
def test_the_quick_parser_agrees_with_json(at, removed, inserted):
    assert _header._parse_compact(COMPACT) is not None
    raw = COMPACT[:at] + inserted.encode() + COMPACT[at + removed :]
    assert outcome(_header.parse, raw) == outcome(_header._parse_any, raw)
