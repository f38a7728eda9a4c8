"""repeat_interleave on CPU tensors, against torch's."""

import functools
import os

import torch

import hans_npu  # noqa: F401
from benchmarks.harness import at_least, print_table, race, threads

NARROW_TARGET = 3.0
WIDE_TARGET = 0.95
INPUT_BYTES = 4 << 20

# Name, shape, dtype, dim, the count (None draws one from 0 to 8 for each row), target.
Case = tuple[str, tuple[int, ...], torch.dtype, int, int | None, float]


def _rows(dtype: torch.dtype, columns: int, count: int | None) -> Case:
    row_bytes = columns * dtype.itemsize
    target = NARROW_TARGET if row_bytes <= 16 else WIDE_TARGET
    return f"{row_bytes} B rows", (INPUT_BYTES // row_bytes, columns), dtype, 0, count, target


CASES: list[Case] = [
    *(
        _rows(dtype, columns, count)
        for dtype, columns in (
            (torch.uint8, 1),
            (torch.bfloat16, 1),
            (torch.float32, 1),
            (torch.float32, 2),
            (torch.float32, 3),
            (torch.float32, 4),
            (torch.bfloat16, 256),
            (torch.bfloat16, 4096),
        )
        for count in (4, None)
    ),
    # Outputs too large for the allocator to recycle, where a call's fixed cost no longer shows.
    ("8192 B rows", (4096, 4096), torch.bfloat16, 0, 4, WIDE_TARGET),
    ("8192 B rows", (4096, 4096), torch.bfloat16, 0, None, WIDE_TARGET),
    ("last dimension", (4096, 1024), torch.float32, -1, 4, NARROW_TARGET),
    ("last dimension", (4096, 1024), torch.float32, -1, None, NARROW_TARGET),
    ("last dimension", (2048, 1024), torch.bfloat16, -1, 2, NARROW_TARGET),
    ("last dimension", (1024, 1024), torch.float32, -1, 4, NARROW_TARGET),
    ("last dimension", (1024, 1024), torch.float32, -1, None, NARROW_TARGET),
    ("grouped-query KV", (8, 8, 1024, 128), torch.bfloat16, 1, 4, WIDE_TARGET),
]


def _measure(case: Case) -> list[str]:
    name, shape, dtype, dim, count, target = case
    random = torch.Generator().manual_seed(0)
    x = torch.randint(256, shape, generator=random).to(dtype)
    repeats = count or torch.randint(9, (shape[dim],), generator=random)
    ours = functools.partial(torch.ops.hans.repeat_interleave, x, repeats, dim)
    theirs = functools.partial(torch.repeat_interleave, x, repeats, dim)
    out = ours()
    if not torch.equal(out, theirs()):
        raise AssertionError(f"{name} differs from torch")
    seconds = race({"ours": ours, "torch": theirs, "fill": out.zero_})
    return [
        f"{name}, {shape} {str(dtype).removeprefix('torch.')}",
        str(count or "0 to 8"),
        *(f"{out.nbytes / seconds[who] / 1e9:.2f}" for who in ("ours", "torch", "fill")),
        at_least(seconds["torch"] / seconds["ours"], target),
    ]


def run() -> None:
    for count in sorted({1, os.cpu_count() or 1}):
        with threads(count):
            print_table(
                f"repeat_interleave on the CPU, {count} thread(s), GB/s of output",
                ["Input", "Counts", "hans_npu", "torch", "zero_ of the output", "Ratio"],
                map(_measure, CASES),
            )
