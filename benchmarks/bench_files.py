"""Checkpoint files against ZipNN's and plain safetensors, from a warm page cache."""

import os
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

import safetensors.torch
import torch
from zipnn import ZipNN, util_safetensors
from zipnn.zipnn import SafeOpen

import hans_npu
from benchmarks import models
from benchmarks.harness import at_least, from_fresh_memory, one_by_one, print_table

Tensors = dict[str, torch.Tensor]
ROUNDS = 5


def zipnn_save(tensors: Tensors, path: Path) -> None:
    """The file that ZipNN's loader reads. ZipNN overwrites `tensors`."""
    stored, described = {}, {}
    for name, x in tensors.items():
        described[name] = util_safetensors.build_compressed_tensor_info(x)
        method = util_safetensors.COMPRESSION_METHOD
        codec = ZipNN(input_format="torch", bytearray_dtype=x.dtype, method=method)
        stored[name] = torch.frombuffer(codec.compress(x), dtype=torch.uint8)
    metadata = {"format": "pt"}
    util_safetensors.set_compressed_tensors_metadata(described, metadata)
    safetensors.torch.save_file(stored, path, metadata)


def zipnn_load(path: Path) -> Tensors:
    with SafeOpen(path, "pt") as file:
        return {name: file.get_tensor(name) for name in file.offset_keys()}


def cloned(tensors: Tensors) -> Tensors:
    return {name: x.clone() for name, x in tensors.items()}


def require_same(got: Tensors, expected: Tensors) -> None:
    for name, x in expected.items():
        if not torch.equal(got[name].view(torch.uint8), x.view(torch.uint8)):
            raise AssertionError(f"{name} came back changed")


def rows_for(model: str, folder: Path) -> list[list[str]]:
    tensors = cloned(models.weights(model))
    plain = models.weights_file(model)
    ours, theirs = folder / "ours", folder / "zipnn"
    spares = [cloned(tensors) for _ in range(ROUNDS + 1)]
    unused = iter(spares)

    def anew(path: Path, save: Callable[[Path], None]) -> Callable[[], None]:
        # Replacing a file makes ext4 write it to the disk at once, which would be timed instead.
        def call() -> None:
            path.unlink(missing_ok=True)
            save(path)

        return call

    save = one_by_one(
        {
            "ours": anew(ours, lambda path: hans_npu.save_file(tensors, path)),
            "zipnn": anew(theirs, lambda path: zipnn_save(next(unused), path)),
            "plain": anew(
                folder / "plain", lambda path: safetensors.torch.save_file(tensors, path)
            ),
        },
        ROUNDS,
    )
    spares.clear()
    require_same(hans_npu.load_file(ours), tensors)
    require_same(zipnn_load(theirs), tensors)
    loads: dict[str, Callable[[], object]] = {
        "ours": lambda: hans_npu.load_file(ours),
        "zipnn": lambda: zipnn_load(theirs),
        # Its default maps the file and reads nothing until a tensor is used.
        "cloned": lambda: cloned(safetensors.torch.load_file(plain)),
        "pread": lambda: safetensors.torch.load_file(plain, backend="pread"),
    }
    # In this order, because the spares have left malloc with pages that it can reuse.
    again, first = one_by_one(loads, ROUNDS), from_fresh_memory(loads, ROUNDS)
    for seconds in (first, again):
        seconds["plain"] = min(seconds["cloned"], seconds["pread"])

    size = os.path.getsize(plain)

    def row(job: str, seconds: dict[str, float], plain_target: float | None) -> list[str]:
        ratio = seconds["plain"] / seconds["ours"]
        return [
            *("", job),
            *(f"{size / seconds[name] / 1e9:.2f}" for name in ("ours", "zipnn", "plain")),
            at_least(seconds["zipnn"] / seconds["ours"], 3),
            at_least(ratio, plain_target) if plain_target else f"{ratio:.2f}x",
        ]

    shares = [f"{path.stat().st_size / size:.4f}" for path in (ours, theirs)]
    return [
        [model, "size", *shares, "1", "", ""],
        row("load, fresh memory", first, 0.8),
        row("load, reused heap", again, 0.8),
        row("save", save, None),
    ]


def run() -> None:
    warnings.filterwarnings("ignore", "The given buffer is not writable")
    rows = []
    for model in (models.SMOLLM2, models.GPT2):
        with tempfile.TemporaryDirectory() as folder:
            rows += rows_for(model, Path(folder))
    print_table(
        f"Checkpoint files, checksums on, {torch.get_num_threads()} threads, in GB/s",
        ["Model", "", "hans_npu", "ZipNN", "safetensors", "Against ZipNN", "Against safetensors"],
        rows,
    )
