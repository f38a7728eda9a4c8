"""Compresses and restores: files with the command, and tensors on the CPU and a simulated chip."""

import contextlib
import hashlib
import io
import shlex
import sys
from pathlib import Path

import torch

import hans_npu
from benchmarks.harness import race
from demonstration.models import Tensors
from demonstration.report import require_same, tell
from hans_npu.files._listing import list_model
from hans_npu.ops._hans_arguments import DTYPES as HANS_DTYPES
from hans_npu_cli.display import share, size
from hans_npu_cli.main import main as hans_npu_command

MOST_SIMULATED_VALUES = 2 << 20


def round_trip(original: Path, names: tuple[str, str], *options: str | Path) -> Path:
    """`names` are for the compressed copy, which is returned, and the restored one."""
    compressed, restored = (Path(name + original.suffix) for name in names)
    _command("compress", original, compressed, *options)
    _command("decompress", compressed, restored, *options)
    if _sha256_of_each(restored) != _sha256_of_each(original):
        sys.exit("FAILED: the restored files differ from the originals")
    tell("Every restored file has the SHA-256 of its original.")
    return compressed


def _command(*arguments: str | Path) -> None:
    words = list(map(str, arguments))
    tell()
    tell(f"$ hans-npu {shlex.join(words)}")
    with contextlib.redirect_stdout(io.StringIO()) as output:
        code = hans_npu_command(words)
    for line in output.getvalue().splitlines():
        tell(line)
    if code:
        sys.exit(code)


def _sha256_of_each(model: Path) -> dict[str, bytes]:
    listing, hashes = list_model(model), {}
    for name in listing.names():
        digest = hashlib.sha256()
        with (listing.root / name).open("rb") as file:
            while piece := file.read(1 << 20):
                digest.update(piece)
        hashes[name if listing.is_folder else ""] = digest.digest()
    return hashes


def show_codecs(tensors: Tensors) -> None:
    if tensors:
        _show_cpu(list(tensors.values()))
        _show_kernels(*max(tensors.items(), key=lambda item: item[1].nbytes))


def _show_cpu(tensors: list[torch.Tensor]) -> None:
    total = sum(x.nbytes for x in tensors)
    compressed, outs = hans_npu.compress(tensors), [torch.empty_like(x) for x in tensors]
    calls = {
        "compress": lambda: hans_npu.compress(tensors),
        "decompress": lambda: hans_npu.decompress(compressed, outs),
    }
    speeds = [f"{verb} {total / each / 1e9:.1f} GB/s" for verb, each in race(calls, 3).items()]
    for out, x in zip(outs, tensors, strict=True):
        require_same(out, x)
    part = share(sum(c.nbytes for c in compressed), total)
    tell()
    tell(f"In memory, {size(total)} on {torch.get_num_threads()} CPU threads:")
    tell(f"dense: {part} of the size, {', '.join(speeds)}", "  ")


def _show_kernels(name: str, whole: torch.Tensor) -> None:
    x = whole if whole.numel() <= MOST_SIMULATED_VALUES else whole.view(-1)[:MOST_SIMULATED_VALUES]
    tell()
    tell(
        f"{size(x.nbytes)} of {name} through the AscendC kernels, on a simulated chip. "
        "These speeds are modelled, not measured:"
    )
    for codec in ("dense", "hans") if x.dtype in HANS_DTYPES else ("dense",):
        with hans_npu.simulate() as encoding:
            c = hans_npu.compress(x, codec)
        with hans_npu.simulate() as decoding:
            require_same(hans_npu.decompress(c), x)
        require_same(hans_npu.decompress(c), x)
        encode, decode = (run.cost.gb_per_s(x.nbytes) for run in (encoding, decoding))
        tell(
            f"{codec}: {share(c.nbytes, x.nbytes)} of the size, every bit back, "
            f"encode {encode:.0f} GB/s, decode {decode:.0f} GB/s",
            "  ",
        )
