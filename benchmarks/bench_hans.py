"""The HANS CPU codec against `Tensor.copy_`, into the caller's buffers, and its extra memory."""

import functools
import sys
from collections.abc import Callable

import torch

import hans_npu
from benchmarks import models
from benchmarks.harness import at_least, at_most, extra_megabytes, print_table, race, threads

TARGETS = {"decode": 0.8, "encode, given pdf": 0.7, "encode, statistic": 0.35}
# The share of those targets that a path must reach. The others have no target.
SHARE_OF_TARGETS = {"avx512": 1.0, "avx512bw": 1.0, "avx2": 0.5}
MOST_EXTRA_MB = 16


def codec_calls(x: torch.Tensor, reshuff: bool) -> dict[str, Callable[[], object]]:
    """One call for each target, and the copy, after checking that the codec restores `x`."""
    pdf, mantissa, fixed, var = torch.ops.hans.encode(x, reshuff)
    out = torch.zeros_like(x)
    encode = functools.partial(
        hans_npu.npu_hans_encode, x, reshuff=reshuff, out=(pdf, mantissa, fixed, var)
    )
    decode = functools.partial(
        hans_npu.npu_hans_decode, mantissa, fixed, var, pdf, reshuff, out=out
    )
    if not torch.equal(decode().view(torch.uint8), x.view(torch.uint8)):
        raise AssertionError("the round trip changed the values")
    calls = (decode, encode, functools.partial(encode, statistic=True))
    return {"copy_": functools.partial(out.copy_, x), **dict(zip(TARGETS, calls, strict=True))}


def speeds(
    x: torch.Tensor, calls: dict[str, Callable[[], object]], share: float | None
) -> list[str]:
    """Cells for the copy and for each target."""
    seconds = race(calls)
    cells = [f"{x.nbytes / seconds['copy_'] / 1e9:.1f}"]
    for name, target in TARGETS.items():
        ratio = seconds["copy_"] / seconds[name]
        verdict = at_least(ratio, target * share) if share else f"{ratio:.2f}x"
        cells.append(f"{x.nbytes / seconds[name] / 1e9:.1f}, {verdict}")
    return cells


def run() -> None:
    x = models.as_one_tensor(models.SMOLLM2)
    speed_rows, memory_rows = [], []
    for reshuff in (False, True):
        calls = codec_calls(x, reshuff)
        if sys.platform == "linux":
            extra = [at_most(extra_megabytes(calls[name]), MOST_EXTRA_MB) for name in TARGETS]
            memory_rows.append([reshuff, *extra])
        for path in hans_npu.cpu.paths():
            for count in (1, 2):
                with hans_npu.cpu.force_path(path), threads(count):
                    cells = speeds(x, calls, SHARE_OF_TARGETS.get(path))
                speed_rows.append([path, reshuff, count, *cells])
    print_table(
        f"HANS on the CPU: SmolLM2 as one bf16 tensor of {x.nbytes / 1e6:.0f} MB, in GB/s",
        ["Path", "reshuff", "Threads", "copy_", *TARGETS],
        speed_rows,
    )
    print_table("HANS on the CPU: extra memory, in MB", ["reshuff", *TARGETS], memory_rows)

    rows = []
    for dtype in (torch.bfloat16, torch.float16, torch.float32):
        cast = x.to(dtype)
        _, mantissa, fixed, _ = torch.ops.hans.encode(cast)
        size = (mantissa.nbytes + sum(hans_npu.hans_used_bytes(fixed))) / cast.nbytes
        with threads(1):
            rows.append([dtype, f"{size:.4f}", *speeds(cast, codec_calls(cast, True), None)])
    print_table(
        "HANS on the CPU: the same weights cast to each dtype, one thread, in GB/s",
        ["dtype", "Size", "copy_", *TARGETS],
        rows,
    )
