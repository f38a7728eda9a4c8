"""The hans-npu command's start-up, speed and memory. Needs Linux and 15 GB of temporary space."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import safetensors.torch

from benchmarks import models
from benchmarks.harness import at_most, print_table, race

COPIES = (2, 19)  # Of SmolLM2's tensors: 0.5 GB and 5 GB.
# The peak resident size beyond the imports. It also counts the libraries' pages, which are shared.
MEASURED = """
import re, sys
from pathlib import Path
import hans_npu_cli.commands
from hans_npu_cli.main import main

def peak():
    return int(re.findall(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[0]) * 1024

Path("/proc/self/clear_refs").write_text("5")
before = peak()
code = main(sys.argv[1:])
print(peak() - before, file=sys.stderr)
sys.exit(code)
"""


def write_copies(path: Path, copies: int) -> int:
    """Returns the bytes of the largest tensor."""
    # Each load maps the file anew, so no copy takes memory.
    tensors = {
        f"{copy}.{name}": x
        for copy in range(copies)
        for name, x in models.weights(models.SMOLLM2).items()
    }
    safetensors.torch.save_file(tensors, path)
    return max(x.nbytes for x in tensors.values())


def run_command(*arguments: str | Path) -> tuple[dict[str, Any], int]:
    """Its report, and the extra memory that it took."""
    command = [sys.executable, "-c", MEASURED, *map(str, arguments), "--json"]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    return json.loads(process.stdout), int(process.stderr.split()[-1])


def measured(largest: int, *arguments: str | Path) -> list[str]:
    result, extra = run_command(*arguments)
    return [
        f"{result['original_bytes'] / 1e9:.2f} GB",
        str(arguments[0]),
        f"{result['original_bytes'] / result['seconds'] / 1e9:.2f}",
        f"{extra / 1e6:.0f}",
        at_most(extra / largest, 3),
    ]


def run() -> None:
    command = [sys.executable, "-m", "hans_npu_cli", "--help"]
    seconds = race({"help": lambda: subprocess.run(command, capture_output=True, check=True)})
    print_table("The command's start-up", ["--help, seconds"], [[at_most(seconds["help"], 0.3)]])
    rows = []
    for copies in COPIES:
        with tempfile.TemporaryDirectory() as folder:
            plain, small, back = (Path(folder, name) for name in ("plain", "small", "back"))
            largest = write_copies(plain, copies)
            rows.append(measured(largest, "compress", plain, small))
            rows.append(measured(largest, "verify", small))
            rows.append(measured(largest, "decompress", small, back))
    print_table(
        f"The command on copies of SmolLM2, whose largest tensor has {largest / 1e6:.0f} MB",
        ["File", "Command", "GB/s, with the disk", "Extra memory, MB", "In largest tensors"],
        rows,
    )
