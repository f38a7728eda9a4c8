"""What it costs to refuse the tests' hostile files, each of which is under 1 MB."""

import contextlib
import importlib
import io
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import at_most, extra_megabytes, print_table
from hans_npu_cli.arguments import Exit
from hans_npu_cli.main import main


def refuse(folder: Path) -> list[str]:
    seconds = []

    def verify() -> None:
        start = time.perf_counter()
        with contextlib.redirect_stderr(io.StringIO()):
            if main(["verify", str(folder)]) != Exit.DAMAGED:
                raise AssertionError(f"{folder} was not refused")
        seconds.append(time.perf_counter() - start)

    megabytes = extra_megabytes(verify)
    return [at_most(seconds[0], 1), at_most(megabytes, 200)]


def run() -> None:
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    hostile = importlib.import_module("hostile_files")
    rows = []
    for case in hostile.CASES:
        with tempfile.TemporaryDirectory() as folder:
            rows.append([case, *refuse(hostile.folder_with(case, Path(folder, "model")))])
    print_table("hans-npu verify on hostile files", ["File", "Seconds", "Extra memory, MB"], rows)
