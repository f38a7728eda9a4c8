"""How long the simulator itself takes, with every check on."""

import time

import torch

import hans_npu
from benchmarks.harness import print_table

VALUES = 2**24


def run() -> None:
    generator = torch.Generator().manual_seed(0)
    x = (torch.randn(VALUES, generator=generator) * 0.02).bfloat16()
    rows = []
    for codec in ("hans", "dense"):
        with hans_npu.simulate() as simulation:
            start = time.perf_counter()
            compressed = hans_npu.compress(x, codec=codec)
            middle = time.perf_counter()
            restored = hans_npu.decompress(compressed)
            end = time.perf_counter()
        assert torch.equal(restored, x)
        calls = sum(line.calls for line in simulation.cost.lines)
        rows.append((codec, f"{middle - start:.1f}", f"{end - middle:.1f}", f"{calls:,}"))
    title = "Simulating 2^24 bf16 values on 48 cores, in seconds of host time"
    print_table(title, ("codec", "compress", "decompress", "calls simulated"), rows)
