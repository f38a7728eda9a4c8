"""`hans_npu.linear` against `F.linear` on the uncompressed weights, which come from memory."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.nn import functional

import hans_npu
from benchmarks import models
from benchmarks.harness import at_least, at_most, extra_megabytes, print_table, race, threads

SIDE = 4096
TARGETS = {1: 1.5, 4: 1.0, 16: None, 256: 0.8}
MOST_SCRATCH_MB = 16


def through_all(product: Callable[..., object], x: torch.Tensor, weights: Sequence[Any]) -> None:
    for weight in weights:
        product(x, weight)


def run() -> None:
    values = models.as_one_tensor(models.SMOLLM2)
    weights = list(values[: len(values) // SIDE**2 * SIDE**2].view(-1, SIDE, SIDE))
    compressed = hans_npu.compress(weights)
    rows = []
    for batch, target in TARGETS.items():
        x = torch.randn(batch, SIDE, generator=torch.Generator().manual_seed(0)).bfloat16()
        expected = functional.linear(x, weights[0])
        torch.testing.assert_close(
            hans_npu.linear(x, compressed[0]), expected, atol=0.01, rtol=0.01
        )
        calls = {
            "torch": functools.partial(through_all, functional.linear, x, weights),
            "ours": functools.partial(through_all, hans_npu.linear, x, compressed),
        }
        for count in (1, 2):
            with threads(count):
                seconds = race(calls)
                scratch = extra_megabytes(calls["ours"]) - expected.nbytes / 1e6
            ratio = seconds["torch"] / seconds["ours"]
            rows.append(
                [
                    *(batch, count),
                    *(f"{time / len(weights) * 1e3:.2f}" for time in seconds.values()),
                    at_least(ratio, target) if target else f"{ratio:.2f}x",
                    at_most(round(max(scratch, 0) / count, 1), MOST_SCRATCH_MB),
                ]
            )
    print_table(
        f"linear: {len(weights)} bf16 weights of {SIDE} x {SIDE} in turn, filled from SmolLM2",
        [
            "Batch",
            "Threads",
            "F.linear, ms",
            "hans_npu.linear, ms",
            "Speed",
            "Scratch, MB a thread",
        ],
        rows,
    )
