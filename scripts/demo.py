"""Compresses a model with the hans-npu command, restores it, and checks every bit."""

import argparse
import hashlib
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import safetensors.torch
import torch

import hans_npu
from hans_npu.files._listing import list_model
from hans_npu.ops._hans_arguments import DTYPES as HANS_DTYPES
from hans_npu_cli import hub
from hans_npu_cli.display import say, share, size

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MOST_TIMED_BYTES = 1 << 30
MOST_SIMULATED_VALUES = 2 << 20


def find_model(name: str, work: Path) -> Path:
    try:
        return hub.resolve(name)
    except OSError as error:
        if not isinstance(error, ConnectionError) and name != DEFAULT_MODEL:
            sys.exit(f"{name}: {error.strerror}")
        say(str(error))
    say("The hub is out of reach, so this is a GENERATED model of random weights, not a real one.")
    generator = torch.Generator().manual_seed(0)
    weights = {
        f"layers.{layer}.weight": (torch.randn(1536, 576, generator=generator) / 50).bfloat16()
        for layer in range(24)
    }
    (folder := work / "generated").mkdir()
    safetensors.torch.save_file(weights, folder / "model.safetensors")
    return folder


def command(*arguments: str | Path) -> None:
    words = list(map(str, arguments))
    say()
    say(f"$ hans-npu {shlex.join(words)}")
    sys.stdout.flush()
    if code := subprocess.run([sys.executable, "-m", "hans_npu_cli", *words]).returncode:
        sys.exit(code)


def sha256_of_each(model: Path) -> dict[str, bytes]:
    listing, hashes = list_model(model), {}
    for name in listing.sizes:
        digest = hashlib.sha256()
        with (listing.root / name).open("rb") as file:
            while piece := file.read(1 << 20):
                digest.update(piece)
        hashes[name] = digest.digest()
    return hashes


def some_tensors(model: Path) -> dict[str, torch.Tensor]:
    listing, tensors, room = list_model(model), {}, MOST_TIMED_BYTES
    for shard in sorted(listing.weights):
        with hans_npu.safe_open(listing.root / shard) as file:
            for name in file.offset_keys():
                try:
                    tensors[name] = file.get_tensor(name)
                except hans_npu.files.UnsupportedFileError:
                    continue  # A dtype that torch lacks.
                if (room := room - tensors[name].nbytes) <= 0:
                    return tensors
    return {name: x for name, x in tensors.items() if x.numel()}


def require_same(got: torch.Tensor, expected: torch.Tensor) -> None:
    if not torch.equal(*(x.reshape(-1).view(torch.uint8) for x in (got, expected))):
        sys.exit("FAILED: the bits differ")


def best_seconds(call: Callable[[], object]) -> float:
    def once() -> float:
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    return min(once() for _ in range(3))


def show_cpu(tensors: list[torch.Tensor]) -> None:
    total = sum(x.nbytes for x in tensors)
    compressed, outs = hans_npu.compress(tensors), [torch.empty_like(x) for x in tensors]
    encode = best_seconds(lambda: hans_npu.compress(tensors))
    decode = best_seconds(lambda: hans_npu.decompress(compressed, outs))
    for out, x in zip(outs, tensors, strict=True):
        require_same(out, x)
    say()
    say(f"In memory, {size(total)} on {torch.get_num_threads()} CPU threads:")
    say(
        f"  dense: {share(sum(c.nbytes for c in compressed), total)} of the size, "
        f"compress {total / encode / 1e9:.1f} GB/s, decompress {total / decode / 1e9:.1f} GB/s"
    )


def show_kernels(name: str, whole: torch.Tensor) -> None:
    x = whole if whole.numel() <= MOST_SIMULATED_VALUES else whole.view(-1)[:MOST_SIMULATED_VALUES]
    say()
    say(f"{size(x.nbytes)} of {name} through the AscendC kernels, on a simulated chip:")
    for codec in ("dense", "hans") if x.dtype in HANS_DTYPES else ("dense",):
        with hans_npu.simulate() as encoding:
            c = hans_npu.compress(x, codec)
        with hans_npu.simulate() as decoding:
            require_same(hans_npu.decompress(c), x)
        require_same(hans_npu.decompress(c), x)
        encode, decode = (run.cost.gb_per_s(x.nbytes) for run in (encoding, decoding))
        say(
            f"  {codec}: {share(c.nbytes, x.nbytes)} of the size, every bit back, "
            f"encode {encode:.0f} GB/s, decode {decode:.0f} GB/s (modelled, not measured)"
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/demo", description=__doc__)
    parser.add_argument(
        "model", nargs="?", default=DEFAULT_MODEL, help="a hub name or a path (%(default)s)"
    )
    name = parser.parse_args().model
    with tempfile.TemporaryDirectory(prefix="hans-demo-") as temporary:
        work = Path(temporary)
        model = find_model(name, work)
        # A single file keeps its name inside these folders.
        inside = "" if model.is_dir() else model.name
        compressed, restored = work / "compressed" / inside, work / "restored" / inside
        command("compress", model, compressed)
        command("decompress", compressed, restored)
        if sha256_of_each(restored) != sha256_of_each(model):
            sys.exit("FAILED: the restored files differ from the originals")
        say("Every restored file has the SHA-256 of its original.")
        if tensors := some_tensors(model):
            show_cpu(list(tensors.values()))
            show_kernels(*max(tensors.items(), key=lambda item: item[1].nbytes))


if __name__ == "__main__":
    main()
