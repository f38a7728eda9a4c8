"""The cost model against kernels whose time on a chip is published."""

import importlib
import statistics
import sys
from pathlib import Path

from benchmarks.harness import print_table


def run() -> None:
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    kernels = importlib.import_module("simulator.measured").MEASURED
    results = [(kernel, kernel.modelled()) for kernel in kernels]
    print_table(
        "The cost model against published times",
        ["part", "kernel", "measured, us", "modelled, us", "error", "used to"],
        (
            [
                *(kernel.soc, kernel.name, f"{kernel.microseconds:.1f}", f"{modelled:.1f}"),
                f"{modelled / kernel.microseconds - 1:+.1%}",
                "fit" if kernel.fitted else "test",
            ]
            for kernel, modelled in results
        ),
    )
    errors = [abs(time / kernel.microseconds - 1) for kernel, time in results if not kernel.fitted]
    print(f"\nOn the tests: mean error {statistics.mean(errors):.1%}, worst {max(errors):.1%}.")
