"""Kernels whose time on a chip is published, and the same work in the cost model.

The times are whole tasks, in microseconds. `fitted` marks those that set a figure of the model.
"""

from typing import NamedTuple

import torch

import hans_npu
from simulator.bench import start

# The matmuls' cube was busy for as long as 24 cores need at 1.8 GHz, which names the part.
A2, A3, A950 = "Ascend910B1", "Ascend910_9382", "Ascend950PR"
EDGE = 12288
VALUES = 8192**2


class Measured(NamedTuple):
    name: str
    soc: str
    microseconds: float
    fitted: bool
    case: str
    blocks: int
    arguments: tuple[int, ...]
    buffer_bytes: tuple[int, int, int]
    output_in_l2: bool = False
    pipe: str | None = None  # Whose busy time was measured, if not the whole task.

    def modelled(self) -> float:
        buffers = [torch.empty(size, dtype=torch.uint8) for size in self.buffer_bytes]
        with hans_npu.simulate(self.soc) as simulation:
            if self.output_in_l2:
                simulation.keep_in_l2(buffers[2])
            cost = start(
                simulation, self.case, self.arguments, buffers, self.blocks, timing_only=True
            )
        cycles = cost.pipe_cycles[self.pipe] if self.pipe else cost.cycles
        return cycles / cost.cycles_per_second * 1e6


def vector_cores(soc):
    return 64 if soc == A950 else 48


def matmul(soc, edge, microseconds, fitted=False):
    """pto-isa, kernels/manual/a2a3/gemm_performance; on the 950, asc-devkit's best practices."""
    grid, rows = ((4, 8), 256) if soc == A950 else ((4, 6), 128)
    arguments = (edge, edge // grid[0], edge // grid[1], rows)
    sizes = (2 * edge**2, 2 * edge**2, 4 * edge**2)
    case, blocks = "cubes_measured_matmul", grid[0] * grid[1]
    return Measured(f"matmul {edge}^3", soc, microseconds, fitted, case, blocks, arguments, sizes)


def read(soc, into, tile, microseconds, fitted=False, columns=EDGE, parts=1, passes=1):
    """asc-devkit, examples/01_simd_cpp_api/05_best_practices/04_memory_access/data_copy."""
    name = f"302 MB into {into}, {tile[0]} x {2 * tile[1]} B a call"
    name += ", odd pitch" * (columns != EDGE) + f", {passes} times" * (passes > 1)
    name += ", by quarters" * (parts > 1)
    case = "cores_measured_read" if into == "UB" else "cubes_measured_read"
    blocks = vector_cores(soc) // (1 if into == "UB" else 2)
    arguments = (EDGE, columns, *tile, parts, passes)
    return Measured(name, soc, microseconds, fitted, case, blocks, arguments, (2 * EDGE**2, 0, 0))


def add(soc, tile, slots, microseconds, fitted=False, cores=None, bypass=False):
    """The same folder's 00_vector_compute. With its inputs kept out, L2 holds the output.

    Its largest tiles are up to 6% larger than these, which fit the UB that our kernels may use.
    """
    blocks = cores or vector_cores(soc)
    name = f"Add of 8192^2 on {blocks}, {slots} x {2 * tile} B" + ", inputs past L2" * bypass
    arguments, sizes = (VALUES, tile, slots, bypass), (2 * VALUES,) * 3
    case = "cores_measured_add"
    return Measured(name, soc, microseconds, fitted, case, blocks, arguments, sizes, bypass)


def top_k(rows, microseconds, fitted=False):
    """pto-isa, kernels/manual/a2a3/topk. Its copies, which the sorting hides, are left out."""
    name = f"sort of {rows} x 1024 floats"
    return Measured(name, A3, microseconds, fitted, "cores_measured_top_k", 48, (rows,), (0, 0, 0))


def gelu(microseconds, pipe=None):
    """The best practices' 02_reg_compute. Each core does the same, so one gives a pipe's time."""
    cores = 1 if pipe else vector_cores(A950)
    values = VALUES // vector_cores(A950) * cores
    name = "GELU of 8192^2 in registers" + f", pipe {pipe}" * bool(pipe)
    case, sizes = "cores_measured_gelu", (4 * values, 0, 4 * values)
    return Measured(name, A950, microseconds, False, case, cores, (values,), sizes, pipe=pipe)


MEASURED = [
    matmul(A3, 1536, 38.8),
    matmul(A3, 3072, 206.7),
    matmul(A3, 6144, 1506, fitted=True),
    matmul(A3, 7680, 3168),
    top_k(4800, 324.1, fitted=True),
    top_k(2304, 161.4),
    read(A2, "UB", (1, 64), 564.8, fitted=True),
    read(A2, "UB", (64, 64), 233.5, fitted=True),
    read(A2, "UB", (64, 1024), 215.8, fitted=True),
    read(A2, "UB", (64, 1024), 275.3, fitted=True, columns=EDGE - 1),
    read(A2, "UB", (64, 1024), 828.1, passes=4),
    read(A2, "UB", (64, 1024), 365.7, fitted=True, passes=4, parts=4),
    read(A2, "L1", (64, 64), 300.7, fitted=True),
    read(A2, "L1", (64, 256), 230.2, fitted=True),
    read(A2, "L1", (64, 256), 438.8, fitted=True, columns=EDGE - 1),
    read(A2, "L1", (64, 1024), 899.3, passes=4),
    read(A2, "L1", (64, 1024), 415.0, passes=4, parts=4),
    add(A2, 4096, 1, 6909.6, fitted=True, cores=1),
    add(A2, 4096, 1, 306.6),
    add(A2, 15360, 1, 268.5),
    add(A2, 15360, 2, 264.0),
    add(A2, 15360, 2, 187.7, bypass=True),
    matmul(A950, 8192, 2572.0),
    read(A950, "UB", (1, 64), 884.1, fitted=True),
    read(A950, "UB", (64, 64), 208.6, fitted=True),
    read(A950, "UB", (64, 1024), 188.5, fitted=True),
    read(A950, "UB", (64, 1024), 192.1, fitted=True, columns=EDGE - 1),
    read(A950, "UB", (64, 1024), 741.6, passes=4),
    read(A950, "UB", (64, 1024), 355.0, fitted=True, passes=4, parts=4),
    read(A950, "L1", (64, 64), 245.1, fitted=True),
    read(A950, "L1", (64, 256), 190.5, fitted=True),
    read(A950, "L1", (64, 256), 206.6, fitted=True, columns=EDGE - 1),
    read(A950, "L1", (64, 1024), 732.8, passes=4),
    read(A950, "L1", (64, 1024), 390.3, passes=4, parts=4),
    add(A950, 4096, 1, 8924.0, fitted=True, cores=1),
    add(A950, 4096, 1, 310.5),
    add(A950, 20992, 1, 251.7),
    add(A950, 20992, 2, 247.7),
    gelu(66.3, pipe="V"),
    gelu(348.9),
]
