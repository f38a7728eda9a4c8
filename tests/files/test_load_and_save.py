import gc
import os
import re
import resource
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import safetensors
import safetensors.torch
import torch

import hans_npu
from checkpoint_cases import assert_same, flip, tensors
from dense_cases import ARRANGEMENTS, make
from hans_npu import CompressedTensor, CorruptDataError, load_file, safe_open, save_file
from hans_npu.files import decompress_path

SAVERS = {
    "dense": save_file,
    "flat": lambda *args: save_file(*args, codec="flat"),
    "hans": lambda *args: save_file(*args, codec="hans"),
    "plain": safetensors.torch.save_file,
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


@pytest.mark.parametrize("kind", SAVERS)
def test_the_calls_of_safetensors(path, kind):
    SAVERS[kind](tensors(), path, {"format": "pt", "note": 'é\n"'})
    assert_same(load_file(path), tensors())
    with safe_open(str(path), framework="pt") as file:
        assert file.is_compressed == (kind != "plain")
        assert file.keys() == sorted(tensors()) == sorted(file.offset_keys())
        assert file.metadata() == {"format": "pt", "note": 'é\n"'}
        assert_same({name: file.get_tensor(name) for name in tensors()}, tensors())
        part = file.get_slice("embed.weight")
        assert (part.get_shape(), part.get_dtype()) == ([40, 96], "BF16")
        assert file.get_slice("scalar")[...] == 2.5
        assert file.get_slice("empty")[:].shape == (0, 7)
        with pytest.raises(KeyError, match="no tensor 'other'"):
            file.get_tensor("other")
    with pytest.raises(ValueError, match="closed"):
        file.get_tensor("ids")


@pytest.mark.parametrize("kind", SAVERS)
def test_loading_on_every_backend(backend, path, kind):
    with backend.active():
        SAVERS[kind]({name: x.to(backend.device) for name, x in tensors().items()}, path)
        loaded = load_file(path, backend.device)
    assert {x.device.type for x in loaded.values()} == {backend.device}
    assert_same(loaded, tensors())


def test_a_device_without_kernels_gets_plain_tensors(path):
    save_file(tensors(), path)
    assert all(x.is_meta for x in load_file(path, device="meta").values())


def test_every_dtype_is_written_as_safetensors_writes_it(path, tmp_path):
    dtypes = ARRANGEMENTS.keys() - {torch.complex128}
    saved = {str(dtype): make("weights", (3, 10), dtype) for dtype in dtypes}
    save_file(saved, path)
    assert_same(load_file(path), saved)
    decompress_path(path, tmp_path / "plain")
    assert_same(safetensors.torch.load_file(tmp_path / "plain"), saved)


def test_no_tensors_and_no_metadata(path):
    save_file({}, path)
    assert load_file(path) == {}
    assert safe_open(path).metadata() is None


def test_views_parameters_and_tied_weights(path):
    weight = torch.nn.Parameter(make("weights", (30, 20), torch.float32))
    save_file({"a": weight, "tied": weight, "view": weight.T[::2]}, path)
    x = weight.detach()
    assert_same(load_file(path), {"a": x, "tied": x, "view": x.T[::2]})


@pytest.mark.parametrize("kind", SAVERS)
def test_tensors_load_and_save_still_compressed(path, tmp_path, kind):
    SAVERS[kind](tensors(), path)
    loaded = load_file(path, compressed=True)
    assert loaded["embed.weight"].codec == ("dense" if kind == "plain" else kind)
    save_file(loaded, tmp_path / "again")
    assert_same(load_file(tmp_path / "again"), tensors())
    assert kind == "plain" or (tmp_path / "again").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("kind", SAVERS)
def test_slices_agree_with_torch_and_own_their_memory(path, kind):
    x = make("weights", (1000, 700), torch.bfloat16)
    SAVERS[kind]({"x": x, "y": x[0].clone()}, path)
    indices = [
        0,
        -1,
        slice(250, 500),
        slice(990, 2000),
        slice(7, 7),
        slice(9, 3),
        slice(1, 900, 70),
    ]
    indices += [(slice(None), slice(350, 700)), (..., 3), (5, slice(2, 9)), [4, 900], (8, 8)]
    with safe_open(path) as file:
        for index in indices:
            part = file.get_slice("x")[index]
            assert_same({"x": part}, {"x": x[index].clone(memory_format=torch.contiguous_format)})
            assert part.untyped_storage().nbytes() == part.nbytes


def test_a_slice_verifies_its_own_chunks_and_no_others(path):
    x = make("weights", (2000, 700), torch.bfloat16)
    save_file({"x": x}, path)
    flip(path, path.stat().st_size // 2)
    with safe_open(path) as file:
        part = file.get_slice("x")
        assert torch.equal(part[:500], x[:500]) and torch.equal(part[1500:], x[1500:])
        with pytest.raises(CorruptDataError, match=r"model\.safetensors: tensor 'x': damaged data"):
            part[990:1010]


def test_it_is_a_safetensors_file_of_containers_that_fit_no_parameter(path):
    save_file(tensors(), path, {"format": "pt"})
    with safetensors.safe_open(path, "pt") as file:
        assert file.metadata()["format"] == "pt"
    stored = safetensors.torch.load_file(path)
    decoded = {k: hans_npu.decompress(CompressedTensor.from_bytes(v)) for k, v in stored.items()}
    assert_same(decoded, tensors())
    for name, x in tensors().items():
        with pytest.raises(RuntimeError):
            x.copy_(stored[name])


def test_threads_share_a_file(path):
    save_file(tensors(), path)
    names = list(tensors()) * 8
    with safe_open(path) as file, ThreadPoolExecutor(8) as pool:
        for name, x in zip(names, pool.map(file.get_tensor, names), strict=True):
            assert_same({name: x}, {name: tensors()[name]})


READS = {
    "tensor": lambda file: file.get_tensor("x"),
    "slice": lambda file: file.get_slice("x")[1:],
    "compressed": lambda file: file.get_compressed("x"),
    "all": lambda file: file.get_tensors(),
}


@pytest.mark.parametrize("read", READS)
@pytest.mark.parametrize("kind", ["plain", "dense"])
@pytest.mark.parametrize("keep_times", [False, True])
def test_a_file_overwritten_while_open_is_refused(path, tmp_path, read, kind, keep_times):
    SAVERS[kind]({"x": torch.full((9,), 2.0)}, tmp_path / "new")
    SAVERS[kind]({"x": torch.ones(9)}, path)
    then = path.stat()
    with safe_open(path) as file:
        path.write_bytes((tmp_path / "new").read_bytes())
        if keep_times:
            os.utime(path, ns=(then.st_atime_ns, then.st_mtime_ns))
        with pytest.raises(CorruptDataError, match="changed while" if kind == "plain" else "'x'"):
            READS[read](file)


@pytest.mark.parametrize(
    "act",
    [
        lambda path: save_file({"x": torch.zeros(9)}, path),
        lambda path: path.rename(path.with_name("other")),
        lambda path: path.chmod(0o400),
        lambda path: os.link(path, path.with_name("other")),
        Path.unlink,
    ],
    ids=["replaced", "renamed", "chmod", "linked", "removed"],
)
def test_a_file_whose_bytes_stay_is_still_read(path, act):
    SAVERS["plain"]({"x": torch.ones(9)}, path)
    with safe_open(path) as file:
        act(path)
        assert file.get_tensor("x").eq(1).all()


@pytest.mark.parametrize("kind", SAVERS)
@pytest.mark.parametrize("codec", ["dense", "flat", "hans"])
def test_tensors_load_into_another_codec(path, kind, codec):
    SAVERS[kind](tensors(), path)
    loaded = load_file(path, compressed=True, codec=codec)
    assert (loaded["embed.weight"].codec, loaded["ids"].codec) == (codec, "dense")
    assert_same({name: hans_npu.decompress(c) for name, c in loaded.items()}, tensors())


def test_writers_of_one_file_take_turns(path):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: save_file(tensors(), path), range(32)))
    assert_same(load_file(path), tensors())
    assert os.listdir(path.parent) == [path.name]


def resident_bytes():
    return int(re.findall(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[0]) << 10


def test_a_dropped_tensor_frees_its_memory_and_only_its_own(path):
    sizes = {"a": 5001, "b": 40_000_003, "c": 70_001}
    save_file({name: torch.full((n,), 7, dtype=torch.uint8) for name, n in sizes.items()}, path)
    loaded = load_file(path)
    view = loaded.pop("c")[5:]
    gc.collect()
    before = resident_bytes()
    del loaded["b"]
    assert before - resident_bytes() > 35_000_000
    assert loaded["a"].eq(7).all() and view.eq(7).all()


@pytest.mark.parametrize(
    ("saved", "metadata", "error", "message"),
    [
        ([torch.zeros(1)], None, TypeError, "map names to tensors"),
        ({"x": 1.0}, None, TypeError, "'x' must be a tensor"),
        ({"__metadata__": torch.zeros(1)}, None, ValueError, "cannot name"),
        ({"x": torch.zeros(1, dtype=torch.complex128)}, None, ValueError, "'x'.*complex128"),
        ({"x": torch.zeros(1, device="meta")}, None, ValueError, "'x' is on the meta"),
        ({"x": torch.eye(2).to_sparse()}, None, ValueError, "sparse"),
        ({}, {"step": 1}, TypeError, "strings to strings"),
        ({}, {"hans_npu.version": "9"}, ValueError, "reserved"),
    ],
)
def test_a_failed_save_leaves_the_file_as_it_was(path, saved, metadata, error, message):
    path.write_bytes(b"before")
    with pytest.raises(error, match=message):
        save_file(saved, path, metadata)
    assert path.read_bytes() == b"before"
    assert os.listdir(path.parent) == [path.name]


def test_a_write_that_fails_while_others_compress_leaves_the_file_as_it_was(path):
    path.write_bytes(b"before")
    saved = {name: make("noise", (1_000_000,), torch.int16) for name in "abcd"}
    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (3_000_000, hard))
    try:
        with pytest.raises(OSError, match=rf"File too large.*{path.name}"):
            save_file(saved, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))
    assert path.read_bytes() == b"before"
    assert os.listdir(path.parent) == [path.name]


def test_a_missing_folder_is_reported_by_the_name_given(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent/model'"):
        save_file({}, tmp_path / "absent" / "model")


def test_the_file_does_not_depend_on_the_threads(tmp_path):
    sizes = [90_000] * 30 + [4_500_000] + [2_000_000] * 12
    saved = {f"{i:02}": make("noise", (n,), torch.int16, seed=i) >> 5 for i, n in enumerate(sizes)}
    before = torch.get_num_threads()
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            save_file(saved, tmp_path / str(threads))
            assert_same(load_file(tmp_path / str(threads)), saved)
    finally:
        torch.set_num_threads(before)
    assert (tmp_path / "1").read_bytes() == (tmp_path / "3").read_bytes()
