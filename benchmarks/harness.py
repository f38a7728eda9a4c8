"""Timing and reporting for all suites."""

import contextlib
import ctypes
import multiprocessing
import os
import re
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import TypeVar

import torch

Result = TypeVar("Result")


def describe_machine() -> str:
    capability = torch.backends.cpu.get_cpu_capability()
    # A virtual machine may hide all of the name but the maker's, so the numbers follow it.
    fields = subprocess.run(["lscpu"], capture_output=True, text=True, check=True).stdout
    processor = re.findall(r"^ *(?:Model name|CPU family|Model): +(.*)", fields, re.M)
    return (
        f"{'/'.join(processor)} ({capability}), {os.cpu_count()} cores, torch {torch.__version__}"
    )


@contextlib.contextmanager
def threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def race(
    contenders: Mapping[str, Callable[[], object]],
    rounds: int = 7,
    summary: Callable[[list[float]], float] = statistics.median,
) -> dict[str, float]:
    """Median seconds of each. They take turns, after a warm-up, so that drift hits all alike."""
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds + 1):
        for name, call in contenders.items():
            start = time.perf_counter()
            call()
            seconds[name].append(time.perf_counter() - start)
    return {name: summary(times[1:]) for name, times in seconds.items()}


def one_by_one(contenders: Mapping[str, Callable[[], object]], rounds: int = 7) -> dict[str, float]:
    """For contenders that allocate: each runs its rounds back to back, not in turns.

    Some hypervisors take back memory that has been free for two seconds, and lending it again
    takes longer than any contender does. In turns, that cost falls on whoever follows a slow one.
    """
    return {name: race({name: call}, rounds)[name] for name, call in contenders.items()}


def from_fresh_memory(
    contenders: Mapping[str, Callable[[], object]], rounds: int = 7
) -> dict[str, float]:
    """For work that a process does once: no round reuses pages that an earlier one faulted in.

    Otherwise malloc may or may not keep them, which changes a load's time sixfold.
    """

    def once(call: Callable[[], object]) -> float:
        ctypes.CDLL(None).malloc_trim(0)
        start = time.perf_counter()
        _kept_until_timed = call()
        return time.perf_counter() - start

    return {
        name: statistics.median([once(call) for _ in range(rounds + 1)][1:])
        for name, call in contenders.items()
    }


def status_megabytes(field: str) -> float:
    """This process's resident size, "VmRSS", or its peak, "VmHWM", as Linux reports them."""
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) * 1024 / 1e6


def settled_megabytes() -> float:
    """The resident size without freed memory, in which later work could hide. Resets the peak."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return status_megabytes("VmHWM")


def extra_megabytes(call: Callable[[], object]) -> float:
    """How far the peak resident size rises during a call."""
    before = settled_megabytes()
    call()
    return status_megabytes("VmHWM") - before


def in_a_new_process(call: Callable[..., Result], *arguments: object) -> Result:
    """For a reading of memory that nothing earlier has shaped."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        return fresh.submit(call, *arguments).result()


def at_least(ratio: float, target: float) -> str:
    return f"{ratio:.2f}x ({'meets' if ratio >= target else 'MISSES'} >= {target:g})"


def at_most(ratio: float, target: float) -> str:
    return f"{ratio:.4g} ({'meets' if ratio <= target else 'MISSES'} <= {target:.4g})"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Markdown, so that a run can be pasted into the docs."""
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
