"""The command's --archive and --base, on SmolLM2 with the state of real AdamW steps."""

import filecmp
import shutil
import tempfile
from pathlib import Path

import safetensors.torch
import torch
import torch.distributed.checkpoint as dcp
from transformers import AutoModelForCausalLM

from benchmarks import models
from benchmarks.bench_command import run_command
from benchmarks.harness import at_most, print_table
from benchmarks.updates import SMOLLM2_BASE

STEPS, TOKENS, RATE = 4, 128, 1e-5


def train(folder: Path, dtype: torch.dtype) -> int:
    """Saves the last two steps as Trainer does, with bf16 weights. Returns the largest tensor."""
    model = AutoModelForCausalLM.from_pretrained(models.SMOLLM2, dtype=dtype)
    optimizer = torch.optim.AdamW(model.parameters(), lr=RATE, fused=True)
    batches = models.prompt(models.SMOLLM2, STEPS * TOKENS).view(STEPS, 1, TOKENS)
    for batch, name in zip(batches, [""] * (STEPS - 2) + ["before", "last"], strict=True):
        model(batch, labels=batch).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        if name:
            weights = {key: x.detach().bfloat16() for key, x in model.named_parameters()}
            (folder / name).mkdir()
            safetensors.torch.save_file(weights, folder / name / "model.safetensors")
            torch.save(optimizer.state_dict(), folder / name / "optimizer.pt")
    if dtype == torch.bfloat16:
        state = {"model": weights, "optimizer": optimizer.state_dict()}
        dcp.save(state, checkpoint_id=folder / "sharded", no_dist=True)
    return max(x.nbytes for x in model.parameters())


def row(
    name: str, source: Path, largest: int, target: float | None, base: Path | None
) -> list[str]:
    options = ("--base", base) if base else ()
    with tempfile.TemporaryDirectory() as folder:
        small, back = Path(folder, "small"), Path(folder, "back")
        report, packing = run_command("compress", source, small, "--archive", *options)
        _, unpacking = run_command("decompress", small, back, *options)
        for path in source.iterdir():
            if not filecmp.cmp(path, back / path.name, shallow=False):
                raise AssertionError(f"{path} came back changed")
    share = report["compressed_bytes"] / report["original_bytes"]
    return [
        name,
        f"{report['original_bytes'] / 1e6:.0f}",
        at_most(share, target) if target else f"{share:.3f}",
        *(f"{extra / 1e6:.0f} ({extra / largest:.1f})" for extra in (packing, unpacking)),
    ]


def run() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        largest = train(folder, torch.bfloat16)
        rows += [
            row("bf16 state, torch.save", folder / "last", largest, 0.74, None),
            row("bf16 state, .distcp", folder / "sharded", largest, 0.74, None),
            row(
                "bf16 state, from the step before",
                folder / "last",
                largest,
                None,
                folder / "before",
            ),
        ]
        (folder / "instruct").mkdir()
        shutil.copy(models.weights_file(models.SMOLLM2), folder / "instruct")
        base = Path(models.weights_file(SMOLLM2_BASE))
        rows.append(row("Instruct, from its base model", folder / "instruct", largest, 0.5, base))
    with tempfile.TemporaryDirectory() as temporary:
        largest = train(Path(temporary), torch.float32)
        rows.append(row("fp32 state, torch.save", Path(temporary, "last"), largest, None, None))
    print_table(
        "hans-npu compress --archive. Extra memory is in MB, and in largest tensors",
        ["Folder", "MB", "Size", "Memory to compress", "Memory to decompress"],
        rows,
    )
