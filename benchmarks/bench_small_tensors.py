"""A file of very many small tensors, such as a mixture of experts' scales, against safetensors."""

import contextlib
import io
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import safetensors.torch
import torch

import hans_npu
from benchmarks import models
from benchmarks.harness import at_most, print_table, race
from hans_npu_cli.main import main

COUNT, SHAPE = 30_000, (4096, 1)
ROUNDS = 3


def scales() -> dict[str, torch.Tensor]:
    """Consecutive pieces of SmolLM2's weights, so that neighbours differ as real tensors do."""
    values = models.as_one_tensor(models.SMOLLM2)[: COUNT * SHAPE[0]].view(COUNT, *SHAPE)
    name = "model.layers.{}.mlp.experts.{}.down_proj.weight_scale"
    return {name.format(*divmod(at, 512)): x.clone() for at, x in enumerate(values)}


def anew(path: Path, write: Callable[[], object]) -> Callable[[], None]:
    def call() -> None:
        path.unlink(missing_ok=True)
        write()

    return call


def command(*arguments: str | Path) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        if main(list(map(str, arguments))):
            raise AssertionError(f"{arguments[0]} failed")


def copy_durably(source: Path, target: Path) -> None:
    """What the command does, less the compression: it too waits for the disk."""
    safetensors.torch.save_file(safetensors.torch.load_file(source, backend="pread"), target)
    with target.open("rb") as file:
        os.fsync(file.fileno())


def run() -> None:
    tensors = scales()
    with tempfile.TemporaryDirectory() as folder:
        plain, small, out = (Path(folder, name) for name in ("plain", "small", "out"))
        jobs: dict[str, Callable[[], object]] = {
            "save_file": anew(small, lambda: hans_npu.save_file(tensors, small)),
            "their save": anew(plain, lambda: safetensors.torch.save_file(tensors, plain)),
            "load_file": lambda: hans_npu.load_file(small),
            "their load, mapped": lambda: safetensors.torch.load_file(plain),
            "their load, pread": lambda: safetensors.torch.load_file(plain, backend="pread"),
            "compress": anew(out, lambda: command("compress", plain, out)),
            "decompress": anew(out, lambda: command("decompress", small, out)),
            "their copy": anew(out, lambda: copy_durably(plain, out)),
        }
        seconds = race(jobs, ROUNDS)
        loaded = hans_npu.load_file(small)
        if not all(torch.equal(loaded[name], x) for name, x in tensors.items()):
            raise AssertionError("a tensor came back changed")
        share = small.stat().st_size / plain.stat().st_size
    pairs = [
        *(("save_file", "their save"), ("load_file", "their load, mapped")),
        *(("load_file", "their load, pread"), ("compress", "their copy")),
        ("decompress", "their copy"),
    ]
    print_table(
        f"{COUNT} bf16 tensors of 8 KB, which compress to {share:.3f}, in seconds",
        ["Call", "hans_npu", "Against", "safetensors", "Time taken"],
        (
            [a, f"{seconds[a]:.2f}", b, f"{seconds[b]:.2f}", at_most(seconds[a] / seconds[b], 1.5)]
            for a, b in pairs
        ),
    )
