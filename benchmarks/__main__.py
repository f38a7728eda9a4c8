"""Runs the modules named bench_<suite>, each of which has a `run()`."""

import argparse
import importlib
import pkgutil

import benchmarks
from benchmarks.harness import describe_machine

PREFIX = "bench_"


def main() -> None:
    modules = (module.name for module in pkgutil.iter_modules(benchmarks.__path__))
    suites = [name.removeprefix(PREFIX) for name in modules if name.startswith(PREFIX)]
    parser = argparse.ArgumentParser(prog="scripts/bench")
    parser.add_argument("suite", nargs="*", help=f"any of {', '.join(suites)} (default: all)")
    chosen = parser.parse_args().suite or suites
    if unknown := sorted(set(chosen) - set(suites)):
        parser.error(f"no suite is named {', '.join(unknown)}")
    print(describe_machine())
    for suite in chosen:
        importlib.import_module(f"benchmarks.{PREFIX}{suite}").run()


if __name__ == "__main__":
    main()
