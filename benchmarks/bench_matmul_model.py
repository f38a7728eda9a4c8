"""The matmul kernel's modelled cost on a simulated chip. Nothing here is measured."""

import itertools

import torch

import hans_npu
from benchmarks.harness import at_least, print_table
from hans_npu._core import Chip
from hans_npu._sim import CYCLES_PER_SECOND, L2_BYTES_PER_SECOND, MEMORY_BYTES_PER_SECOND
from hans_npu.simulator import Cost

SOC = "Ascend910B1"
PRODUCTS_PER_SECOND = 16**3 * Chip.named(SOC).cube_cores * CYCLES_PER_SECOND
TARGET = 0.8
SQUARE = 2048
LAYER = 4096
PIPES = ("M", "MTE1", "MTE2", "FIX")

ASSUMPTIONS = f"""
L2 starts empty and evicts nothing, and serves every read at {L2_BYTES_PER_SECOND / 1e12:g} TB/s.
Each distinct byte crosses the memory bus once, at {MEMORY_BYTES_PER_SECOND / 1e12:g} TB/s.
The two overlap, so a first read is no slower than a later one. "Cold" drops that, and stalls the
cube for all the extra time of first reads. Times include the launch."""


def modelled(m: int, n: int, k: int, transpose_a: bool, transpose_b: bool) -> Cost:
    """Checks the product, of integers small enough to sum exactly, before trusting its cost."""
    generator = torch.Generator().manual_seed(0)
    a = torch.randint(-4, 5, (m, k), generator=generator).float()
    b = torch.randint(-4, 5, (k, n), generator=generator).float()
    stored_a = (a.T if transpose_a else a).contiguous().bfloat16()
    stored_b = (b.T if transpose_b else b).contiguous().bfloat16()
    with hans_npu.simulate(SOC) as simulation:
        result = torch.ops.hans.matmul(stored_a, stored_b, transpose_a, transpose_b)
    torch.testing.assert_close(result, (a @ b).bfloat16(), rtol=0, atol=0)
    return simulation.cost


def square_row(transpose_a: bool, transpose_b: bool) -> list[object]:
    cost = modelled(SQUARE, SQUARE, SQUARE, transpose_a, transpose_b)
    peak = SQUARE**3 / PRODUCTS_PER_SECOND
    operand_bytes = 2 * SQUARE * SQUARE * torch.bfloat16.itemsize
    first_reads = operand_bytes * (1 / MEMORY_BYTES_PER_SECOND - 1 / L2_BYTES_PER_SECOND)
    return [
        transpose_a,
        transpose_b,
        f"{cost.seconds * 1e6:.1f}",
        at_least(peak / cost.seconds, TARGET),
        f"{peak / (cost.seconds + first_reads):.2f}x",
        *(f"{cost.pipe_cycles[pipe] / cost.core_cycles:.0%}" for pipe in PIPES),
    ]


def layer_row(m: int) -> list[object]:
    cost = modelled(m, LAYER, LAYER, False, True)
    traffic = (LAYER + 2 * m) * LAYER * torch.bfloat16.itemsize
    seconds, bound = max(
        (traffic / MEMORY_BYTES_PER_SECOND, "memory"),
        (m * LAYER * LAYER / PRODUCTS_PER_SECOND, "cube"),
    )
    return [m, f"{cost.seconds * 1e6:.1f}", bound, f"{seconds / cost.seconds:.2f}x"]


def run() -> None:
    print_table(
        f"matmul, {SQUARE}^3 bf16, modelled on {SOC}",
        ["transpose_a", "transpose_b", "us", "of cube peak", "cold", *PIPES],
        itertools.starmap(square_row, itertools.product([False, True], repeat=2)),
    )
    print_table(
        f"matmul of M rows by transposed {LAYER} x {LAYER} bf16 weights, modelled on {SOC}",
        ["M", "us", "bound by", "of that bound"],
        map(layer_row, [1, 4, 16, 64, 256, 1024]),
    )
    print(ASSUMPTIONS)
