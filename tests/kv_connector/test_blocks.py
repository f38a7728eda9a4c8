"""Blocks leave a cache of any layout and come back, through host memory or the folder."""

import errno
import os
import stat
from pathlib import Path

import pytest
import torch

from dense_cases import bytes_of
from hans_npu.integrations.vllm.kv import _folder
from hans_npu.integrations.vllm.kv._caches import Caches
from hans_npu.integrations.vllm.kv._options import Options
from kv_cases import BLOCKS, TOKENS, Engine, request, small_cache

PROMPT = range(3 * TOKENS + 1)
SAMPLE = Path(__file__).parents[1] / "samples" / "kv-v1"


def noise(*shape, dtype=torch.bfloat16):
    values = torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape))) * 8
    return values.to(dtype)


# Each layer's tensors, made on a device by `to`, and how to find a block in one.
LAYOUTS = {
    "cpu": (lambda to: [to(noise(BLOCKS, 2, TOKENS, 64))], lambda x, b: x[b]),
    "keys and values first": (
        lambda to: [to(noise(2, BLOCKS, TOKENS, 2, 32))],
        lambda x, b: x[:, b],
    ),
    "heads before tokens": (
        lambda to: [to(noise(BLOCKS, 2, 3, TOKENS, 32)).transpose(2, 3)],
        lambda x, b: x[b],
    ),
    "blocks cut in two": (
        lambda to: [to(noise(2, 2 * BLOCKS, TOKENS // 2, 2, 32))],
        lambda x, b: x[:, 2 * b : 2 * b + 2],
    ),
    "ascend": (lambda to: [to(noise(BLOCKS, TOKENS, 2, w)) for w in (32, 33)], lambda x, b: x[b]),
    "latent": (lambda to: [to(noise(BLOCKS, TOKENS, 1, w)) for w in (512, 64)], lambda x, b: x[b]),
    "fp8": (
        lambda to: [to(noise(BLOCKS, TOKENS, 64, dtype=torch.float8_e4m3fn))],
        lambda x, b: x.view(torch.uint8)[b],
    ),
    "int8 with scales": (
        lambda to: [
            to(noise(BLOCKS, TOKENS, w, dtype=d)) for w, d in ((64, torch.int8), (1, torch.float))
        ],
        lambda x, b: x[b],
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_blocks_come_back_to_other_places(backend, layout):
    make, block = LAYOUTS[layout]
    layers = {name: make(lambda x: x.to(backend.device)) for name in ("first", "second")}
    layers["second"][0].view(torch.uint8).zero_()
    tensors = [x for each in layers.values() for x in each]
    before = [x.cpu().clone() for x in tensors]
    with backend.active():
        engine = Engine([layers | {"shares": layers["first"]}], staging_bytes=1)
        assert engine.serve(request(PROMPT), [5, 1, 7, 2]) == 0
        assert engine.serve(request(PROMPT), [0, 9, 3, 4]) == 3 * TOKENS
    sources = {0: 5, 9: 1, 3: 7}
    for x, old in zip(tensors, before, strict=True):
        for place in range(BLOCKS):
            assert bytes_of(block(x.cpu(), place)) == bytes_of(
                block(old, sources.get(place, place))
            )
    counts = engine.counts()
    assert (counts["blocks_stored"], counts["host_hits"]) == (3, 3) and not engine.failed


@pytest.mark.parametrize(
    ("tensor", "message"),
    [
        (torch.ones(BLOCKS + 1, 4), "cannot find 12 blocks"),
        (torch.ones(BLOCKS, 3), "by vLLM's count"),
    ],
)
def test_a_cache_that_is_not_understood_is_refused(tensor, message):
    with pytest.raises(ValueError, match=message):
        Caches({"layer": tensor}, BLOCKS, {"layer": 16})


def files(folder):
    return sorted((folder / _folder.SUBFOLDER).glob("?" * 64))


def test_another_engine_finds_each_ranks_part_in_the_folder(tmp_path):
    first = Engine([small_cache(1), small_cache(2)], folder=str(tmp_path))
    first.serve(request(PROMPT), [5, 1, 7, 2])
    second = Engine([small_cache(3), small_cache(4)], folder=str(tmp_path))
    assert second.serve(request(PROMPT), [0, 9, 3, 4]) == 3 * TOKENS
    for ours, theirs in zip(second.layers, first.layers, strict=True):
        assert torch.equal(ours["layer"][[0, 9, 3]], theirs["layer"][[5, 1, 7]])
    assert second.counts() == {"folder_hits": 3}
    files(tmp_path)[0].unlink()
    assert Engine(second.layers, folder=str(tmp_path)).stored(PROMPT) < 3 * TOKENS


def test_the_stored_sample_opens(tmp_path):
    (tmp_path / _folder.SUBFOLDER).mkdir(0o700)
    for path in SAMPLE.glob("?" * 64):
        (tmp_path / _folder.SUBFOLDER / path.name).write_bytes(path.read_bytes())
    engine = Engine(folder=str(tmp_path))
    assert engine.serve(request(range(TOKENS + 1)), [3, 4]) == TOKENS
    assert torch.equal(engine.layers[0]["layer"][3].flatten(), torch.arange(512).bfloat16())


@pytest.mark.parametrize("at", [0, 5, 20, 44, 48, 60, 300, -1, "cut", "empty", "swapped", "gone"])
def test_a_damaged_block_is_a_miss_and_is_stored_again(tmp_path, at):
    Engine(folder=str(tmp_path)).serve(request(range(TOKENS + 1)), [5, 1])
    (first,) = files(tmp_path)
    Engine(folder=str(tmp_path)).serve(request(range(2 * TOKENS + 1)), [5, 1, 7])
    (second,) = set(files(tmp_path)) - {first}
    engine, asking = Engine([small_cache(1)], folder=str(tmp_path)), request(range(2 * TOKENS + 1))
    assert engine.loadable(asking) == 2 * TOKENS
    data = bytearray(second.read_bytes())
    if isinstance(at, int):
        data[at] ^= 1
    second.write_bytes(
        {"cut": data[:-1], "empty": b"", "swapped": first.read_bytes()}.get(at, data)
    )
    if at == "gone":
        second.unlink()
    engine.admit(asking, [0, 9, 3])
    assert engine.failed == {9} and engine.counts()["load_failures"] == 1
    assert torch.equal(engine.layers[0]["layer"][0], small_cache(0)["layer"][5])
    assert torch.equal(engine.layers[0]["layer"][9], small_cache(1)["layer"][9])
    assert engine.loadable(asking) == 0
    engine.step({"r": 1})
    assert Engine(folder=str(tmp_path)).stored(range(2 * TOKENS + 1)) == 2 * TOKENS


@pytest.mark.parametrize("store", ["host", "folder"])
def test_the_least_recently_used_go_first_and_a_prefix_from_its_end(tmp_path, store):
    options = {"host_bytes": 0, "folder": str(tmp_path), "folder_bytes": 9 * 4096}
    engine = Engine(**options if store == "folder" else {"host_bytes": 8 * 1100})
    prompts = [range(start, start + 3 * TOKENS + 1) for start in (100, 200, 300, 400)]
    for prompt in (prompts[0], prompts[1], prompts[0], prompts[2], prompts[3][: TOKENS + 1]):
        engine.serve(request(prompt), [1, 2, 3, 4])
    assert [engine.stored(prompt) for prompt in (prompts[0], prompts[2])] == [3 * TOKENS] * 2
    assert 0 < engine.stored(prompts[1]) < 3 * TOKENS
    assert engine.counts()[f"{store}_evictions"] > 0
    assert sum(path.stat().st_blocks * 512 for path in files(tmp_path)) <= 9 * 4096


def test_a_full_disk_costs_only_hits(tmp_path, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    engine = Engine(folder=str(tmp_path))
    monkeypatch.setattr(os, "replace", full)
    engine.serve(request(PROMPT), [1, 2, 3, 4])
    assert engine.counts()["save_failures"] == 3 and engine.stored(PROMPT) == 3 * TOKENS
    assert os.listdir(tmp_path / _folder.SUBFOLDER) == ["used"]


@pytest.mark.parametrize(("shared", "modes"), [(False, (0o700, 0o600)), (True, (0o2770, 0o660))])
def test_files_are_private_unless_shared(tmp_path, shared, modes):
    Engine(folder=str(tmp_path), share_with_group=shared).serve(request(PROMPT), [1, 2, 3, 4])
    inside = tmp_path / _folder.SUBFOLDER
    assert stat.S_IMODE(inside.stat().st_mode) == modes[0]
    assert {stat.S_IMODE(path.stat().st_mode) for path in inside.iterdir()} == {modes[1]}
    inside.chmod(0o777)
    with pytest.raises(PermissionError, match="plant blocks"):
        Engine(folder=str(tmp_path), share_with_group=shared)


@pytest.mark.parametrize(
    "given", [{"size": 1}, {"host_bytes": "4G"}, {"host_bytes": -1}, {"folder": 3}, {"folder": ""}]
)
def test_bad_options_are_named(given):
    with pytest.raises(ValueError, match=next(iter(given))):
        Options.of(given)


def test_a_load_whose_first_block_was_evicted_writes_nothing():
    engine, asking = Engine(), request(PROMPT)
    engine.serve(request(PROMPT), [1, 2, 3, 4])
    assert engine.loadable(asking) == 3 * TOKENS
    engine.workers[0]._host.clear()
    engine.admit(asking, [5, 6, 7, 8])
    assert engine.failed == {5, 6, 7}
    assert torch.equal(engine.layers[0]["layer"], small_cache(0)["layer"])
