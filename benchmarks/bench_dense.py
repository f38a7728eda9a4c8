"""The dense codec against ZipNN, Blosc2 and zstd. It redraws docs/dense-speed.png."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import torch

import hans_npu
from benchmarks import models
from benchmarks.harness import (
    at_least,
    at_most,
    extra_megabytes,
    one_by_one,
    print_table,
    race,
    threads,
)
from benchmarks.peers import Codec, codecs, raw

PLOT = Path(__file__).parents[1] / "docs" / "dense-speed.png"
ROUNDS = 5
SHARE_OF_TARGETS = {"avx512": 1.0, "avx512bw": 1.0, "avx2": 0.5}
# Times ZipNN's speed, to compress and to decompress.
SPEED_TARGETS = {torch.bfloat16: (8, 5), torch.float16: (4, 4), torch.float32: (4, 4)}


def checked_size(codec: Codec, x: torch.Tensor) -> int:
    packed = codec.compress(x.clone())
    back = codec.decompress(packed)
    back = raw(back) if isinstance(back, torch.Tensor) else np.frombuffer(back, np.uint8)
    if not np.array_equal(back, raw(x)):
        raise AssertionError("the round trip changed the values")
    return codec.size(packed)


def sizes(tensors: Iterable[torch.Tensor]) -> dict[str, float]:
    tensors = list(tensors)
    total = sum(x.nbytes for x in tensors)
    return {
        name: sum(checked_size(codec, x) for x in tensors) / total
        for name, codec in codecs(2).items()
    }


def report_sizes() -> dict[str, float]:
    """Returns the sizes on SmolLM2."""
    gpt2 = models.weights(models.GPT2)
    unmasked = [x for name, x in gpt2.items() if not name.endswith(".attn.bias")]
    results = {
        "SmolLM2, bf16": (sizes(models.weights(models.SMOLLM2).values()), 0.003),
        "GPT-2's whole file, fp32": (sizes(gpt2.values()), 0.003),
        "GPT-2's weights as fp16": (sizes(x.half() for x in unmasked), 0.006),
        "SmolLM2's KV cache, 1,024 tokens": (sizes(models.kv_cache(models.SMOLLM2, 1024)), 0.003),
    }
    print_table(
        "Dense: size as a share of the original, tensor by tensor, with headers and checksums",
        ["Data", *codecs(1)],
        (
            [
                data,
                at_most(shares["dense"], shares["ZipNN"] + margin),
                *(f"{share:.4f}" for name, share in shares.items() if name != "dense"),
            ]
            for data, (shares, margin) in results.items()
        ),
    )
    return results["SmolLM2, bf16"][0]


def on_path(path: str, call: Callable[[], object]) -> None:
    with hans_npu.cpu.force_path(path):
        call()


def on_next(call: Callable[[torch.Tensor], object], tensors: Iterator[torch.Tensor]) -> None:
    call(next(tensors))


def speeds(x: torch.Tensor, count: int) -> dict[str, float]:
    """GB/s of every codec and of dense on every path, by "name job"."""
    out, clones = torch.zeros_like(x), [x.clone() for _ in range(ROUNDS + 1)]
    calls: dict[str, Callable[[], object]] = {"copy_": functools.partial(out.copy_, x)}
    for name, codec in codecs(count).items():
        packed = codec.compress(x.clone())
        jobs = {
            "compress": functools.partial(codec.compress, x),
            "decompress": functools.partial(codec.decompress, packed),
        }
        if name == "ZipNN":
            jobs["compress"] = functools.partial(on_next, codec.compress, iter(clones))
        if name == "dense":
            jobs["out="] = functools.partial(hans_npu.decompress, packed, out)
            for path in hans_npu.cpu.paths():
                calls |= {f"{path} {j}": functools.partial(on_path, path, jobs[j]) for j in jobs}
        else:
            calls |= {f"{name} {job}": call for job, call in jobs.items()}
    in_place = {name: calls.pop(name) for name in list(calls) if name.endswith(("copy_", "out="))}
    with threads(count):
        seconds = race(in_place) | one_by_one(calls, ROUNDS)
    return {name: x.nbytes / time / 1e9 for name, time in seconds.items()}


def speed_rows(dtype: torch.dtype, count: int, rates: dict[str, float]) -> Iterable[list[object]]:
    compress, decompress = SPEED_TARGETS[dtype]
    for path in hans_npu.cpu.paths():
        share = SHARE_OF_TARGETS.get(path)
        cells = []
        for job, peer, target in (
            ("compress", "ZipNN compress", compress),
            ("decompress", "ZipNN decompress", decompress),
            ("out=", "copy_", 1 if dtype == torch.bfloat16 else None),
        ):
            ratio = rates[f"{path} {job}"] / rates[peer]
            verdict = at_least(ratio, target * share) if target and share else f"{ratio:.2f}x"
            cells.append(f"{rates[f'{path} {job}']:.1f}, {verdict}")
        yield [dtype, count, f"dense, {path}", *cells]
    for name in list(codecs(1))[1:]:
        cells = [f"{rates[f'{name} {job}']:.2f}" for job in ("compress", "decompress")]
        yield [dtype, count, name, *cells, ""]
    yield [dtype, count, "copy_", "", "", f"{rates['copy_']:.1f}"]


def report_speeds() -> dict[str, float]:
    """Returns the speeds on SmolLM2 with one thread."""
    gpt2 = models.as_one_tensor(models.GPT2, without=".attn.bias")
    inputs = [models.as_one_tensor(models.SMOLLM2), gpt2.half(), gpt2]
    results = {(x.dtype, count): speeds(x, count) for x in inputs for count in (1, 2)}
    print_table(
        "Dense: GB/s on SmolLM2 (bf16) and GPT-2's weights (fp16, fp32), each as one tensor",
        [
            "Data",
            "Threads",
            "Codec",
            "compress, to ZipNN",
            "decompress, to ZipNN",
            "out=, to copy_",
        ],
        (row for case, rates in results.items() for row in speed_rows(*case, rates)),
    )
    return results[torch.bfloat16, 1]


def round_trips(codec: Codec, x: torch.Tensor, count: int = 1) -> None:
    for _ in range(count):
        codec.decompress(codec.compress(x))


def report_scaling() -> None:
    x, (dense, zipnn, *_) = models.as_one_tensor(models.SMOLLM2), codecs(1).values()
    small = x[: 32 * 1024]
    inputs = [x[: len(x) // share] for share in (1000, 100, 10, 1)] + [x.repeat(10)]
    with threads(1):
        latency = race(
            {
                "dense": lambda: round_trips(dense, small.clone()),
                "ZipNN": lambda: round_trips(zipnn, small.clone()),
            },
            201,
        )
        # The fastest round: one that takes gigabytes may wait for a hypervisor's pages.
        growth: dict[str, float] = {}
        for y in inputs:
            trip = functools.partial(round_trips, dense, y)
            growth |= race({f"{y.nbytes / 1e6:.4g} MB": trip}, summary=min)
    ours, theirs = latency.values()
    rows = [
        [f"64 KB: {ours * 1e6:.0f} us, to ZipNN's {theirs * 1e6:.0f}", at_most(ours / theirs, 1)]
    ]
    for less, more in itertools.pairwise(growth):
        rows.append([f"Time for {more}, to {less}", at_most(growth[more] / growth[less], 11)])
    for count in (10, 1000):
        rise = extra_megabytes(functools.partial(round_trips, dense, x[: 2**20], count))
        rows.append([f"2 MB, {count:,} times: rise in peak memory", f"{rise:.1f} MB"])
    print_table("Dense: how a round trip scales", ["Measure", "Result"], rows)


def plot(shares: dict[str, float], rates: dict[str, float]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3.2), layout="constrained")
    figure.suptitle("SmolLM2-135M-Instruct in bf16, one thread: up and left is better")
    for axes, job in zip(
        figure.subplots(1, 2, sharey=True), ("compress", "decompress"), strict=True
    ):
        for name, share in shares.items():
            point = (
                share,
                rates[f"{hans_npu.cpu.active_path() if name == 'dense' else name} {job}"],
            )
            axes.scatter(*point, color="C3" if name == "dense" else "C0")
            axes.annotate(name, point, xytext=(0, 6), textcoords="offset points", ha="center")
        axes.set(title=job, xlabel="size, as a share of the original", yscale="log")
        axes.set_ylabel("GB/s")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.margins(0.2)
        axes.grid(alpha=0.3, which="both")
    figure.savefig(PLOT, dpi=100)


def run() -> None:
    shares, rates = report_sizes(), report_speeds()
    report_scaling()
    plot(shares, rates)
