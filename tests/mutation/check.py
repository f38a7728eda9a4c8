"""The mutation check: see docs/simulator-checks.md.

A workload is a function named run_* in a workload_*.py beside this file. It enters simulate().
"""

import argparse
import importlib
import re
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

from hans_npu import SimulationError
from hans_npu.simulator.cost import merge_lines
from hans_npu.simulator.simulation import Observer, observer

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
SURVIVED = "SURVIVED"
PAIRING = "only pairs its flag"
WAITS = re.compile(
    r"\b(PipeBarrier|WaitFlag|CrossCoreWaitFlag|Fence|SyncAll|LocalMemBar)\b.*\("
    r"|\.(Wait|BeginFill|BeginUse)\("
)


def observe(workload, mutation=None):
    watcher = Observer(mutation)
    token = observer.set(watcher)
    try:
        workload()
    finally:
        observer.reset(token)
    return [line for launch in watcher.launches for line in launch.lines]


def caught_as(site, workloads, clears_flag):
    for workload in workloads:
        try:
            observe(workload, (site.instruction, site.file, site.line, clears_flag))
        except SimulationError as error:
            return error.kind
    return None


def mutate(workloads):
    """Yield each wait or barrier that the workloads reach, and what its deletion leads to."""
    lines, reaching, seconds = [], defaultdict(list), {}
    for workload in workloads:
        start = time.perf_counter()
        seen = merge_lines(observe(workload))
        seconds[workload] = time.perf_counter() - start
        lines += seen
        for line in seen:
            reaching[line[:4]].append(workload)
    for site in sorted(line for line in merge_lines(lines) if line.role != "work"):
        quickest_first = sorted(reaching[site[:4]], key=seconds.get)
        # Deleting half of a pair always leaves a flag set, which proves little. So first take away
        # only the ordering. A fence that survives that can go, together with its set.
        outcome = caught_as(site, quickest_first, clears_flag=True)
        if not outcome and site.role == "wait" and caught_as(site, quickest_first, False):
            outcome = PAIRING
        yield site, outcome or SURVIVED


def unreached(sites, sources):
    """The lines that wait for something, by the look of them, and that no workload ran."""
    reached = {(site.file, site.line) for site in sites}
    for path in sources:
        file, text = path.relative_to(ROOT).as_posix(), path.read_text()
        if re.search(r"HANS_NPU_(AND_)?CALLER", text):
            continue  # Its waits count at the lines that call it.
        for number, line in enumerate(text.splitlines(), 1):
            if WAITS.search(line.partition("//")[0]) and (file, number) not in reached:
                yield file, number


def main():
    available = sorted(path.stem.removeprefix("workload_") for path in HERE.glob("workload_*.py"))
    parser = argparse.ArgumentParser(prog="scripts/check-mutation")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of: {', '.join(available)}")
    parser.add_argument("-v", "--verbose", action="store_true", help="list caught deletions too")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(available):
        parser.error(f"no workload is named {', '.join(sorted(unknown))}")

    workloads = [
        function
        for name in arguments.names or available
        for key, function in vars(importlib.import_module(f"mutation.workload_{name}")).items()
        if key.startswith("run_")
    ]
    # Code that several operators share can be judged only under all of their workloads.
    folders = tuple(f"op_kernel/{name}/" for name in arguments.names) or ("op_kernel/",)
    sites, outcomes = [], Counter()
    for site, outcome in mutate(workloads):
        if outcome == SURVIVED and not site.file.startswith(folders):
            continue
        sites.append(site)
        outcomes[outcome] += 1
        if arguments.verbose or outcome == SURVIVED:
            print(f"{site.file}:{site.line}: {site.instruction}: {outcome}", flush=True)

    sources = sorted(path for folder in folders for path in (ROOT / folder).rglob("*.h"))
    missed = list(unreached(sites, sources))
    for file, line in missed:
        print(f"{file}:{line}: NOT REACHED by any workload")
    summary = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common())
    print(f"{len(sites)} deletions under {len(workloads)} workloads: {summary}")
    return 1 if outcomes[SURVIVED] or missed or not sites else 0


if __name__ == "__main__":
    sys.exit(main())
