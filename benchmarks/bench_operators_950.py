"""The Ascend 950's repeat_interleave and sort kernels in the cost model."""

import torch

from benchmarks import vendor
from benchmarks.bench_operators_modelled import model_repeat, sort_row
from benchmarks.harness import at_least, print_table

SOC = "Ascend950PR"
BANDWIDTH_TARGET = 0.7  # Under one count.


def _repeat(shape: tuple[int, int, int], count: int | None) -> list[str]:
    cost, _, share = model_repeat(SOC, shape, count)
    return [
        str(shape),
        str(count or "0 to 8"),
        f"{cost.cycles:.0f}",
        at_least(share, BANDWIDTH_TARGET) if count else f"{share:.2f}x",
        at_least(vendor.REPEAT_950_CYCLES[shape, count] / cost.cycles, 1),
    ]


def run() -> None:
    print_table(
        f"repeat_interleave, modelled on an {SOC}",
        ["Batches, rows, row bytes", "Counts", "Cycles", "Share of the bound", "Against CANN's"],
        (_repeat(*case) for case in vendor.REPEAT_950_CYCLES),
    )
    print_table(
        f"sort, modelled on an {SOC}",
        ["Input", "Microseconds", "G values/s", "Times the Sort32 and MrgSort bound"],
        (
            sort_row(*shape, torch.bfloat16, SOC)
            for shape in [(3072, 1000), (64, 32_000), (1, 152_000)]
        ),
    )
