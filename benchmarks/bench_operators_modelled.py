"""The repeat_interleave and sort kernels in the cost model, against what the chip's rates allow."""

import math

import torch

import hans_npu
from benchmarks.harness import at_least, at_most, print_table
from hans_npu import _sim
from hans_npu.simulator.cost import Cost
from hans_npu.simulator.simulation import DEFAULT_SOC

BANDWIDTH_TARGET = 0.8
TARGET_FROM_ROW_BYTES = 512
# For rows of 1 to 16 bytes, the percentage of the bound that a kernel of Gather alone reached:
# under one count, and with a count each. The target is twice that, wherever it is under 40.
GATHER_BASELINE = {
    **{1: (25, 14), 2: (53, 21), 3: (30, 14), 4: (65, 31), 5: (31, 14), 6: (66, 23)},
    **{7: (32, 14), 8: (72, 37), 9: (32, 13), 10: (68, 25), 11: (32, 13), 12: (71, 41)},
    **{13: (32, 14), 14: (68, 26), 15: (32, 9), 16: (73, 42)},
}
DOUBLED_UNDER = 40
SORT_TARGET = 1.5
# Sampling sorts a few rows of logits, where the launch and the cores' meetings weigh more.
VOCABULARY = 152_000
SAMPLING_TARGET = 2.0
SAMPLING_UNDER_ROWS = 8
INPUT_BYTES = 16 << 20


def model_repeat(
    soc: str, shape: tuple[int, int, int], count: int | None
) -> tuple[Cost, int, float]:
    """The cost, the output's bytes and the share of the bandwidth bound.

    `shape` is (batches, rows, row bytes). No count draws one from 0 to 8 for each row.
    """
    random = torch.Generator().manual_seed(0)
    x = torch.randint(256, shape, dtype=torch.uint8, generator=random)
    repeats = count or torch.randint(9, shape[1:2], generator=random)
    expected = torch.ops.hans.repeat_interleave(x, repeats, 1)
    with hans_npu.simulate(soc) as sim:
        out = torch.ops.hans.repeat_interleave(x, repeats, 1, expected.shape[1])
    if not torch.equal(out, expected):
        raise AssertionError(f"the kernel differs from the CPU code on {shape}")
    # Each row that has a copy is read once, as is each count.
    read = x.nbytes
    if isinstance(repeats, torch.Tensor):
        read = int(repeats.count_nonzero()) * shape[0] * shape[2] + repeats.nbytes
    share = (read + out.nbytes) / _sim.memory_bytes_per_second(soc) / sim.cost.seconds
    return sim.cost, out.nbytes, share


def _against_target(share: float, row_bytes: int, count: int | None) -> str:
    if row_bytes >= TARGET_FROM_ROW_BYTES:
        return at_least(share, BANDWIDTH_TARGET)
    if row_bytes not in GATHER_BASELINE:
        return f"{share:.2f}x"
    baseline = GATHER_BASELINE[row_bytes][count is None]
    if baseline < DOUBLED_UNDER:
        return at_least(share, 2 * baseline / 100)
    return f"{share:.2f}x (baseline {baseline / 100:.2f}x)"


def _repeat(name: str, shape: tuple[int, int, int], count: int | None) -> list[str]:
    cost, written, share = model_repeat(DEFAULT_SOC, shape, count)
    return [
        name,
        str(count or "0 to 8"),
        f"{cost.gb_per_s(written):.0f}",
        _against_target(share, shape[2], count) if shape[0] == 1 or count else f"{share:.2f}x",
    ]


def _repeat_rows() -> list[list[str]]:
    rows = [
        _repeat(f"{size} B rows", (1, min(INPUT_BYTES // size, 1 << 21), size), count)
        for size in (*GATHER_BASELINE, 128, 512, 514, 768, 1000, 8192, 40_004)
        for count in (4, None)
    ]
    rows.append(_repeat("last dimension, (2048, 1024) float32", (2048, 1024, 4), None))
    rows.append(_repeat("KV, (8, 8, 1024, 128) bfloat16", (8, 8, 1024 * 128 * 2), 4))
    return rows


def sort_row(rows: int, length: int, dtype: torch.dtype, soc: str = DEFAULT_SOC) -> list[str]:
    x = torch.randn(rows, length, generator=torch.Generator().manual_seed(0)).to(dtype)
    with hans_npu.simulate(soc) as sim:
        indices = torch.ops.hans.sort(x, -1, True)[1]
    if not torch.equal(indices, x.sort(dim=-1, descending=True, stable=True).indices):
        raise AssertionError(f"the kernel differs from torch on {rows} rows of {length}")
    # Sort32 and each four-way merge see every value once, and all cores share them evenly.
    passes = 1 + math.ceil(math.log2(length / 32) / 2)
    bound = x.numel() * passes * _sim.SORT_CYCLES_PER_ELEMENT / sim.chip.vector_cores
    is_sampling = length == VOCABULARY and rows < SAMPLING_UNDER_ROWS
    return [
        f"{rows} x {length} {str(dtype).removeprefix('torch.')}",
        f"{sim.cost.seconds * 1e6:.1f}",
        f"{x.numel() / sim.cost.seconds / 1e9:.1f}",
        at_most(sim.cost.cycles / bound, SAMPLING_TARGET if is_sampling else SORT_TARGET),
    ]


def run() -> None:
    print_table(
        "repeat_interleave, modelled on 48 cores",
        ["Input", "Counts", "GB/s of output", "Share of the bandwidth bound"],
        _repeat_rows(),
    )
    shapes = [(24_576, 128), (6144, 512), (3072, 1000), (768, 4096), (384, 8192), (96, 32_000)]
    shapes += [(rows, VOCABULARY) for rows in (48, 32, 16, 8, 4, 3, 2, 1)]
    print_table(
        "sort, modelled on 48 cores",
        ["Input", "Microseconds", "G values/s", "Times the Sort32 and MrgSort bound"],
        (sort_row(*shape, dtype) for shape in shapes for dtype in (torch.bfloat16, torch.float32)),
    )
