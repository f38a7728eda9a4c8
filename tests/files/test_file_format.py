import io
import json
import os
import pickle
import re
import struct
from pathlib import Path

import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st
from xxhash import xxh3_128

from checkpoint_cases import assert_same, contents, field, flip, raw_file, tensors
from hans_npu import CompressedTensor, CorruptDataError, compress, load_file, safe_open, save_file
from hans_npu.files import (
    UnsupportedFileError,
    _format,
    _header,
    _json,
    compress_path,
    decompress_path,
    verify_path,
)

SAMPLE = Path(__file__).parents[1] / "samples" / "checkpoint-v1"
DATA = bytes(range(48))
ODD_FILES = {
    "spaced, unaligned, metadata last": raw_file(
        ' {\r\n\t"b" : {"data_offsets": [8, 48], "shape": [5], "dtype": "F64", "extra": null},'
        '"a":{"dtype":"BF16","shape":[2,2],"data_offsets":[0,8]}, "__metadata__": {"k": "v"}}\n ',
        DATA,
    ),
    "long padding": raw_file(json.dumps({"x": field("U8", [48], 0, 48)}).ljust(5000), DATA),
    "megabytes of padding": raw_file(
        json.dumps({"x": field("U8", [48], 0, 48)}) + " " * 2**24, DATA
    ),
    "a long field of its own": raw_file({"x": field("U8", [48], 0, 48) | {"": "," * 2**21}}, DATA),
    "null metadata": raw_file({"__metadata__": None, "x": field("I16", [24], 0, 48)}, DATA),
    "empty and scalar": raw_file(
        {
            "z": field("F32", [0], 4, 4),
            "s": field("F32", [], 0, 4),
            "a": field("I64", [3, 0], 4, 4),
            "first": field("F16", [0, 2**40], 0, 0),
        },
        DATA[:4],
    ),
    "escaped names": raw_file({"权重\U0001f600\x1b": field("BOOL", [48], 0, 48)}, DATA),
    "unknown dtypes": raw_file(
        {
            "six": field("F6_E2M3", [4, 4], 0, 12),
            "odd fp4": field("F4", [2, 3], 12, 15),
            "fp4": field("F4", [2], 15, 16),
            "future": field("TF32", [2, 4], 16, 48),
            "none": field("F128", [0], 48, 48),
        },
        DATA,
    ),
    "most dimensions": raw_file({"x": field("F32", [1] * 63 + [12], 0, 48)}, DATA),
    "no tensors": raw_file("{}"),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


def round_trip(folder, data, codec="dense"):
    (folder / "plain").write_bytes(data)
    compress_path(folder / "plain", folder / "small", codec=codec)
    decompress_path(folder / "small", folder / "back")
    safetensors.deserialize((folder / "small").read_bytes())
    return (folder / "back").read_bytes()


@pytest.mark.parametrize("codec", ["dense", "flat", "hans"])
@pytest.mark.parametrize("name", ODD_FILES)
def test_any_writer_s_file_comes_back_byte_for_byte(tmp_path, name, codec):
    assert round_trip(tmp_path, ODD_FILES[name], codec) == ODD_FILES[name]


@given(
    st.dictionaries(
        st.text(max_size=9),
        st.tuples(st.sampled_from(list(_header.DTYPES)), st.lists(st.integers(0, 5), max_size=3)),
        max_size=6,
    ),
    st.sampled_from([None, 0, 3]),
    st.booleans(),
    st.randoms(use_true_random=True),
)
def test_generated_files_come_back(tmp_path_factory, described, indent, ascii_only, random):
    fields, end = [], 0
    for name, (dtype, shape) in described.items():
        size = torch.empty(shape, dtype=_header.DTYPES[dtype]).nbytes
        fields.append((name, field(dtype, shape, end, end + size)))
        end += size
    random.shuffle(fields)
    text = json.dumps(dict(fields), indent=indent, ensure_ascii=ascii_only)
    data = raw_file(text, random.randbytes(end))
    assert round_trip(tmp_path_factory.mktemp("generated"), data) == data


def test_a_dtype_that_torch_lacks_is_named(tmp_path):
    round_trip(tmp_path, ODD_FILES["unknown dtypes"])
    with safe_open(tmp_path / "small") as file:
        assert file.get_tensor("fp4").dtype == torch.float4_e2m1fn_x2
        with pytest.raises(UnsupportedFileError, match=r"'six'.*F6_E2M3"):
            file.get_tensor("six")


def test_the_stored_sample_gives_back_its_original(tmp_path):
    summary = decompress_path(SAMPLE / "compressed", tmp_path / "back")
    assert contents(tmp_path / "back") == contents(SAMPLE / "original")
    assert summary.unchecked == []
    expected = safetensors.torch.load_file(SAMPLE / "original" / "model.safetensors")
    for name in ("compressed/model.safetensors", "hans.safetensors"):
        assert_same(load_file(SAMPLE / name), expected)


def test_a_bit_flipped_in_any_byte_is_caught(path):
    data = (SAMPLE / "compressed" / "model.safetensors").read_bytes()
    path.write_bytes(data)
    with path.open("r+b", buffering=0) as file:
        for at, byte in enumerate(data):
            # Every bit of the length and of the checksum's own field, which it cannot cover.
            for bit in range(8) if at < 80 else [at % 8]:
                os.pwrite(file.fileno(), bytes([byte ^ 1 << bit]), at)
                with pytest.raises(CorruptDataError, match=re.escape(str(path))):
                    load_file(path)
            os.pwrite(file.fileno(), bytes([byte]), at)
    load_file(path)


def test_damage_names_the_tensor_and_spares_the_others(path):
    save_file(tensors(), path)
    flip(path, -1)
    with safe_open(path) as file:
        *intact, damaged = file.offset_keys()
        assert_same({n: file.get_tensor(n) for n in intact}, {n: tensors()[n] for n in intact})
        for read in (file.get_tensor, file.get_compressed, lambda name: file.get_slice(name)[:1]):
            with pytest.raises(CorruptDataError, match=f"tensor '{damaged}': damaged"):
                read(damaged)


def test_every_truncation_is_named(path):
    save_file(tensors(), path)
    with safe_open(path) as file:
        for size in reversed(range(0, path.stat().st_size, 7)):
            os.truncate(path, size)
            with pytest.raises(CorruptDataError, match="truncated"):
                safe_open(path)
        with pytest.raises(CorruptDataError, match="truncated while it was open"):
            file.get_tensor("ids")


def test_intact_tensors_in_each_other_s_place_are_caught(path):
    ones, twos = torch.ones(9), torch.full((9,), 2.0)
    save_file({"a": ones, "b": twos}, path)
    a, b = compress(ones).to_bytes(), compress(twos).to_bytes()
    assert len(a) == len(b)
    path.write_bytes(path.read_bytes().replace(a + b, b + a))
    with pytest.raises(CorruptDataError, match="tensor 'a': damaged head"):
        load_file(path)


def test_a_newer_version_is_named(path):
    save_file(tensors(), path)
    path.write_bytes(path.read_bytes().replace(b'version":"1"', b'version":"9"'))
    with pytest.raises(CorruptDataError, match=r"version '9'.*newer hans_npu"):
        load_file(path)


def forge(path, fields, stored, digest=None):
    """A file whose checksums all hold, whatever it says."""
    with path.open("wb") as file:
        writer = _format.Writer(file, _header.parse(raw_file(fields)), digest)
        writer.add([stored])
        writer.finish()


def test_false_claims_under_true_checksums_are_refused(path):
    stored = compress(torch.zeros(4, dtype=torch.uint8))
    forge(path, {"x": field("U8", [2**40], 0, 2**40)}, stored)
    with pytest.raises(CorruptDataError, match="'x' declares 1099511627776 bytes"):
        load_file(path)
    forge(path, {"x": field("U8", [2, 2], 0, 4)}, stored)
    with pytest.raises(CorruptDataError, match="'x': its dtype or shape"):
        load_file(path)
    forge(path, {"x": field("U8", [4], 0, 4)}, stored, xxh3_128(b"another file"))
    with pytest.raises(CorruptDataError, match="does not decode to the file that was compressed"):
        verify_path(path)


def test_a_stream_that_was_damaged_before_it_was_saved_is_named(path):
    c = compress(torch.randn(40_000, generator=torch.Generator().manual_seed(0)).bfloat16())
    c.payload[c.nbytes // 4 :] = 0xFF
    save_file({"x": CompressedTensor(c.payload, c.shape, c.dtype)}, path)
    with pytest.raises(CorruptDataError, match="tensor 'x'"):
        load_file(path)


def test_the_original_header_cannot_inflate_past_the_limit(path, monkeypatch):
    (path.parent / "plain").write_bytes(ODD_FILES["long padding"])
    compress_path(path.parent / "plain", path)
    monkeypatch.setattr(_json, "MAX_BYTES", 1000)
    with pytest.raises(CorruptDataError, match="exceeds 1008 bytes"):
        load_file(path)


def torch_checkpoint():
    data = io.BytesIO()
    torch.save({"x": torch.zeros(1)}, data)
    return data.getvalue()


U8 = field("U8", [4], 0, 4)
BAD_FILES = {
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
    "zip archive such as a pickle": torch_checkpoint(),
    "is a pickle checkpoint": pickle.dumps({"weights": [1.0]}, protocol=2),
    "GGUF file": b"GGUF" + struct.pack("<IQQ", 3, 0, 0),
    "web page": b"<!DOCTYPE html><html>",
    "not a safetensors file": b"plain text, nothing more",
    "only 0 bytes": b"",
    "limit is 100000000": struct.pack("<Q", 2**40) + b"{}",
    "end inside its header": raw_file({"x": U8})[:20],
    "is truncated: its header declares": raw_file({"x": field("U8", [2**40], 0, 2**40)}),
    "trailing data": raw_file({"x": U8}, DATA),
    "not valid JSON": raw_file('{"x":'),
    "recursion": raw_file("[" * 100_000),
    "surrogates": raw_file('{"\\ud800": 1}'),
    "not a JSON object": raw_file("[]"),
    "'x' appears twice": raw_file(f'{{"x": {json.dumps(U8)}, "x": {json.dumps(U8)}}}', DATA[:4]),
    "strings to strings": raw_file({"__metadata__": {"step": 1}}),
    "'x': the header gives it no dtype": raw_file({"x": []}),
    "'x': its shape is not": raw_file({"x": field("U8", [-4], 0, 4)}, DATA[:4]),
    "at most 64 sizes": raw_file({"x": field("U8", [1] * 65, 0, 1)}, DATA[:1]),
    "beyond the limit": raw_file({"x": field("U8", [0, 2**62, 2**62], 0, 0)}),
    "data_offsets are not": raw_file({"x": field("U8", [4], 0, 4.0)}, DATA[:4]),
    "declares -4 bytes": raw_file({"x": field("U8", [4], 4, 0)}),
    "need 16 bytes, not 4": raw_file({"x": field("F32", [4], 0, 4)}, DATA[:4]),
    "'y' starts at 0": raw_file({"x": U8, "y": U8}, DATA[:4]),
    "'x' starts at 4": raw_file({"x": field("U8", [4], 4, 8)}, DATA[:8]),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_gets_one_line_with_its_name_and_the_cause(path, cause):
    path.write_bytes(BAD_FILES[cause])
    with pytest.raises((CorruptDataError, UnsupportedFileError)) as caught:
        load_file(path)
    [line] = str(caught.value).splitlines()
    assert cause in line.removeprefix(f"{path}: ") != line


def test_a_header_length_that_reads_like_a_pickle_is_a_header_length(path):
    path.write_bytes(raw_file(json.dumps({"x": U8}).ljust(0x0280), DATA[:4]))
    assert load_file(path)["x"].tolist() == [0, 1, 2, 3]
