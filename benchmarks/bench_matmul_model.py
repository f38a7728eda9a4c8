"""The matmul kernel's modelled cost on a simulated chip. Nothing here is measured."""

import itertools

import torch

import hans_npu
from benchmarks.harness import at_least, print_table
from hans_npu._core import Chip
from hans_npu._sim import CYCLES_PER_SECOND, MEMORY_BYTES_PER_SECOND
from hans_npu.simulator import Cost

SOC = "Ascend910B1"
PRODUCTS_PER_SECOND = 16**3 * Chip.named(SOC).cube_cores * CYCLES_PER_SECOND
TARGET = 0.8
SQUARE = 2048
LAYER = 4096
PIPES = ("M", "MTE1", "MTE2", "FIX")


def modelled(
    m: int, n: int, k: int, transpose_a: bool, transpose_b: bool, in_l2: bool = False
) -> Cost:
    """Checks the product, of integers small enough to sum exactly, before trusting its cost."""
    generator = torch.Generator().manual_seed(0)
    a = torch.randint(-4, 5, (m, k), generator=generator).float()
    b = torch.randint(-4, 5, (k, n), generator=generator).float()
    stored_a = (a.T if transpose_a else a).contiguous().bfloat16()
    stored_b = (b.T if transpose_b else b).contiguous().bfloat16()
    with hans_npu.simulate(SOC) as simulation:
        if in_l2:
            simulation.keep_in_l2(stored_a, stored_b)
        result = torch.ops.hans.matmul(stored_a, stored_b, transpose_a, transpose_b)
    torch.testing.assert_close(result, (a @ b).bfloat16(), rtol=0, atol=0)
    return simulation.cost


def square_row(transpose_a: bool, transpose_b: bool, in_l2: bool = False) -> list[object]:
    cost = modelled(SQUARE, SQUARE, SQUARE, transpose_a, transpose_b, in_l2)
    peak = SQUARE**3 / PRODUCTS_PER_SECOND
    return [
        transpose_a,
        transpose_b,
        "L2" if in_l2 else "memory",
        f"{cost.seconds * 1e6:.1f}",
        at_least(peak / cost.seconds, TARGET),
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
        ["transpose_a", "transpose_b", "operands in", "us", "of cube peak", *PIPES],
        itertools.starmap(
            square_row, [*itertools.product([False, True], repeat=2), (False, True, True)]
        ),
    )
    print_table(
        f"matmul of M rows by transposed {LAYER} x {LAYER} bf16 weights, modelled on {SOC}",
        ["M", "us", "bound by", "of that bound"],
        map(layer_row, [1, 4, 16, 64, 256, 1024]),
    )
