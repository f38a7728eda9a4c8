"""Runs the modules named bench_<suite>, each of which has a `run()`."""

import argparse
import importlib
import os
import pkgutil
import sys

import benchmarks
import hans_npu
from benchmarks.harness import describe_machine

PREFIX = "bench_"
# torch, oneDNN and MKL read these as they load.
AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def main() -> None:
    modules = (module.name for module in pkgutil.iter_modules(benchmarks.__path__))
    suites = [name.removeprefix(PREFIX) for name in modules if name.startswith(PREFIX)]
    parser = argparse.ArgumentParser(prog="scripts/bench")
    parser.add_argument("suite", nargs="*", help=f"any of {', '.join(suites)} (default: all)")
    parser.add_argument("--avx2", action="store_true", help="hold torch and hans_npu to AVX2")
    arguments = parser.parse_args()
    chosen = arguments.suite or suites
    if unknown := sorted(set(chosen) - set(suites)):
        parser.error(f"no suite is named {', '.join(unknown)}")
    if arguments.avx2 and not AVX2.items() <= os.environ.items():
        os.execve(sys.executable, sys.orig_argv, os.environ | AVX2)
    with hans_npu.cpu.force_path("avx2" if arguments.avx2 else hans_npu.cpu.active_path()):
        print(describe_machine())
        for suite in chosen:
            importlib.import_module(f"benchmarks.{PREFIX}{suite}").run()


if __name__ == "__main__":
    main()
