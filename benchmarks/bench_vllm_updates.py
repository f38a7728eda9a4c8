"""Weight updates to the real vLLM engine over a limited link. The work is in vllm_updates.py."""

import subprocess

from benchmarks.bench_vllm import ENGINE, ROOT


def run() -> None:
    if not ENGINE.exists():
        print("\nvLLM's weight updates are not measured: scripts/check-vllm installs it.")
        return
    subprocess.run([ENGINE, "-m", "benchmarks.vllm_updates"], cwd=ROOT, check=True)
