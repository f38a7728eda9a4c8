"""`hans_npu.linear` against products with the uncompressed weights, which come from memory."""

import functools
import os
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.nn import functional

import hans_npu
from benchmarks import llama_cpp, models
from benchmarks.harness import at_least, extra_megabytes, print_table, race, threads
from hans_npu._runtime.memory import empty

SIDE = 4096
CODECS = ("dense", "flat")
TARGETS = {1: 1.5, 4: 1.5, 16: 1.0, 128: 0.9, 1024: None}
FASTEST_PLAIN_TARGET = 1.15
Call = Callable[[], torch.Tensor]


def through_all(product: Callable[..., Any], x: torch.Tensor, weights: Sequence[Any]) -> Call:
    def call() -> torch.Tensor:
        for weight in weights:
            result = product(x, weight)
        return result

    return call


def input_of(batch: int) -> torch.Tensor:
    return torch.randn(batch, SIDE, generator=torch.Generator().manual_seed(0)).bfloat16()


def checked_race(calls: dict[str, Call], weights: int, rounds: int) -> dict[str, float]:
    """Milliseconds for each weight, once all are seen to give the first one's result."""
    expected, *others = (call().float() for call in calls.values())
    for result in others:
        torch.testing.assert_close(result.view_as(expected), expected, atol=0.02, rtol=0.01)
    return {name: seconds / weights * 1e3 for name, seconds in race(calls, rounds).items()}


def by_batch(weights: list[torch.Tensor], compressed: dict[str, list[Any]]) -> None:
    rows, speeds = [], {}
    for batch, target in TARGETS.items():
        # Where arithmetic sets the pace it can take seconds, and the cache makes no difference.
        count, rounds = (len(weights), 7) if batch <= 16 else (4 if batch <= 128 else 1, 3)
        x = input_of(batch)
        calls = {"plain": through_all(functional.linear, x, weights[:count])}
        calls |= {c: through_all(hans_npu.linear, x, compressed[c][:count]) for c in CODECS}
        for cores in (1, 2):
            with threads(cores):
                ms = checked_race(calls, count, rounds)
                scratch = extra_megabytes(calls["flat"]) - min(count, 2) * x.nbytes / 1e6
            dense, flat = speeds[batch, cores] = [ms["plain"] / ms[codec] for codec in CODECS]
            rows.append(
                [
                    *(batch, cores, f"{ms['plain']:.2f}", f"{dense:.2f}x"),
                    at_least(flat, target) if target else f"{flat:.2f}x",
                    f"{max(scratch, 0):.1f}",
                ]
            )
    print_table(
        f"linear: {len(weights)} bf16 weights of {SIDE} x {SIDE} in turn, filled from SmolLM2",
        ["Batch", "Threads", "F.linear, ms", *CODECS, "flat's scratch, MB"],
        rows,
    )
    if path := os.environ.get("LINEAR_PLOT"):
        plot({codec: [speeds[b, 2][at] for b in TARGETS] for at, codec in enumerate(CODECS)}, path)


def plot(speeds: dict[str, list[float]], path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.axhline(1, color="grey", label="plain")
    for codec, ratios in speeds.items():
        axes.plot(list(TARGETS), ratios, marker="o", label=codec)
    axes.set(xscale="log", xlabel="Rows of x", ylabel="Speed against F.linear", ylim=(0, None))
    axes.set_xticks(list(TARGETS), list(map(str, TARGETS)))
    axes.legend()
    figure.savefig(path, dpi=110)


def against_fastest_plain(weights: list[torch.Tensor], flat: list[Any]) -> None:
    x = input_of(1)
    calls = {
        "F.linear": through_all(functional.linear, x, weights),
        "torch.mv": through_all(lambda x, weight: torch.mv(weight, x), x[0], weights),
    }
    if torch.ops.mkldnn._is_mkldnn_bf16_supported():
        packed = [torch.ops.mkldnn._reorder_linear_weight(weight, 1) for weight in weights]
        product = functools.partial(
            torch.ops.mkldnn._linear_pointwise, B=None, attr="none", scalars=[], algorithm=""
        )
        calls["oneDNN, prepacked"] = through_all(product, x, packed)
    if llama_cpp.available():
        calls["llama.cpp"] = llama_cpp.products(x, weights)
    calls["flat"] = through_all(hans_npu.linear, x, flat)
    rows = []
    for cores in (1, 2):
        with threads(cores):
            *plain, ours = checked_race(calls, len(weights), 15).values()
        lead = at_least(min(plain) / ours, FASTEST_PLAIN_TARGET)
        rows.append([cores, *(f"{ms:.2f}" for ms in (*plain, ours)), lead])
    print_table("Batch 1, in ms", ["Threads", *calls, "flat against the fastest"], rows)


def run() -> None:
    values = models.as_one_tensor(models.SMOLLM2)
    matrices = values[: len(values) // SIDE**2 * SIDE**2].view(-1, SIDE, SIDE)
    # In huge pages, as the compressed weights are.
    weights = [empty(x.shape, x.dtype, "cpu").copy_(x) for x in matrices]
    compressed = {codec: hans_npu.compress(weights, codec) for codec in CODECS}
    against_fastest_plain(weights, compressed["flat"])
    by_batch(weights, compressed)
