"""Deltas of a fine-tune and of a training step, beside XOR with zstd and ZipNN's delta mode."""

import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import torch
import zipnn
import zstandard

import hans_npu
from benchmarks import updates
from benchmarks.harness import at_least, at_most, print_table, race
from benchmarks.peers import raw

Tensors = list[torch.Tensor]


class Result(NamedTuple):
    size: float
    make_seconds: float
    apply_seconds: float


def _zstd_make(new: torch.Tensor, old: torch.Tensor) -> bytes:
    return zstandard.compress((raw(new) ^ raw(old)).data, 1)


def _zstd_apply(delta: bytes, held: torch.Tensor) -> None:
    np.bitwise_xor(raw(held), np.frombuffer(zstandard.decompress(delta), np.uint8), out=raw(held))


def _zipnn() -> Any:
    return zipnn.ZipNN(bytearray_dtype="bfloat16", delta_compressed_type="byte", threads=1)


def _zipnn_make(new: torch.Tensor, old: torch.Tensor) -> bytes:
    return bytes(_zipnn().compress(raw(new).data, delta_second_data=raw(old).data))


def _zipnn_apply(delta: bytes, held: torch.Tensor) -> None:
    restored = _zipnn().decompress(delta, delta_second_data=raw(held).data)
    raw(held)[:] = np.frombuffer(restored, np.uint8)


def _peer(
    make: Callable[..., bytes], apply: Callable[..., None], old: Tensors, new: Tensors
) -> Result:
    """A tensor to each of as many threads as torch has. An XOR applied again undoes itself."""
    held = [x.clone() for x in old]
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        deltas = list(pool.map(make, new, old))
        seconds = race(
            {
                "make": lambda: list(pool.map(make, new, old)),
                "apply": lambda: list(pool.map(apply, deltas, held)),
            },
            rounds=2,
        )
    assert all(map(torch.equal, held, new))
    return Result(sum(map(len, deltas)) / _bytes(new), seconds["make"], seconds["apply"])


def _ours(old: Tensors, new: Tensors, rounds: int) -> tuple[Result, float]:
    """Also the seconds of `copy_`. The update is applied and taken back in turn."""
    forth, back = hans_npu.compress(new, base=old), hans_npu.compress(old, base=new)
    held, spare = hans_npu.decompress(forth, base=old), [x.clone() for x in old]
    assert all(map(torch.equal, held, new))
    turns = itertools.cycle([back, forth])
    seconds = race(
        {
            "copy": lambda: [to.copy_(x) for to, x in zip(spare, new, strict=True)],
            "apply": lambda: hans_npu.decompress(next(turns), base=held, out=held),
            "make": lambda: hans_npu.compress(new, base=old),
        },
        rounds,
    )
    assert all(map(torch.equal, held, old if rounds % 2 == 0 else new))
    size = sum(len(delta.to_bytes()) for delta in forth) / _bytes(new)
    return Result(size, seconds["make"], seconds["apply"]), seconds["copy"]


def _bytes(tensors: Tensors) -> int:
    return sum(x.nbytes for x in tensors)


def _paths() -> Iterator[str]:
    for path in dict.fromkeys([hans_npu.cpu.active_path(), "avx2"]):
        if path in hans_npu.cpu.paths():
            with hans_npu.cpu.force_path(path):
                yield path


def _compare(
    title: str, pair: tuple[updates.Weights, updates.Weights], rounds: int
) -> tuple[dict[str, tuple[Result, float]], Result]:
    """Prints a table. Returns our results by path, and zstd's."""
    old, new = list(pair[0].values()), [pair[1][name] for name in pair[0]]
    ours = {path: _ours(old, new, rounds) for path in _paths()}
    results = {f"delta, {path}": result for path, (result, _) in ours.items()}
    results["XOR + zstd-1"] = zstd = _peer(_zstd_make, _zstd_apply, old, new)
    results["ZipNN, delta mode"] = _peer(_zipnn_make, _zipnn_apply, old, new)
    copy = next(iter(ours.values()))[1]
    results["Tensor.copy_"] = Result(1, copy, copy)
    changed = sum(int((a != b).sum()) for a, b in zip(old, new, strict=True))
    print_table(
        f"{title}: {len(new)} tensors, {_bytes(new) / 1e6:.0f} MB, "
        f"{changed / sum(x.numel() for x in new):.2%} of values change, "
        f"{torch.get_num_threads()} threads",
        ["Codec", "Size", "Made, GB/s", "Applied in place, GB/s"],
        [
            [name, f"{size:.4f}", *(f"{_bytes(new) / time / 1e9:.2f}" for time in seconds)]
            for name, (size, *seconds) in results.items()
        ],
    )
    return ours, zstd


def run() -> None:
    ours, _ = _compare("SmolLM2-135M-Instruct against its base", updates.fine_tune(), rounds=2)
    print(f"\nSize: {at_most(next(iter(ours.values()))[0].size, 0.5)}")
    step = updates.adamw_step()
    ours, zstd = _compare("One AdamW step of 1e-6", step, rounds=15)
    old, new = ([torch.cat([x.flatten() for x in version.values()])] for version in step)
    ours |= {f"{path}, as one tensor": _ours(old, new, rounds=15) for path in _paths()}
    print()
    for case, (result, copy) in ours.items():
        print(
            f"{case}: smaller than XOR + zstd-1 by {at_least(zstd.size / result.size, 1.6)}; "
            f"beside copy_, made at {at_least(copy / result.make_seconds, 0.5)} "
            f"and applied at {at_least(copy / result.apply_seconds, 0.7)}"
        )
