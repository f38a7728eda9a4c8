"""Reaches every wait and barrier of the repeat_interleave kernels."""

import torch

import hans_npu

SOCS = ["Ascend910B1", "Ascend950PR"]
SMALL = torch.randint(4, (9001,), generator=torch.Generator().manual_seed(0))
COUNTS = SMALL.clone()
COUNTS[[700, 830]] = 30
COUNTS[1500] = 1100  # Too many to spread.


def _repeat(batches, counts, row_bytes, surplus=0, cores=2):
    x = torch.ones(batches, len(counts), row_bytes, dtype=torch.uint8)
    status = torch.zeros(1, dtype=torch.int32)
    size = int(counts.sum()) + surplus
    for soc in SOCS:
        with hans_npu.simulate(soc, cores):
            torch.ops.hans.repeat_interleave(x, counts, 1, size, status=status)


def run_long_counts():
    _repeat(1, COUNTS, 1)
    _repeat(1, COUNTS, 4)


def run_many_slices():
    _repeat(1, COUNTS.repeat(2), 2, cores=9)


def run_rows_of_several_lanes():
    _repeat(1, COUNTS[:3000], 12)


def run_small_counts():
    _repeat(1, SMALL, 1)
    _repeat(2, SMALL[:2100].int(), 6)
    _repeat(40_000, torch.tensor([2]), 2)
    _repeat(9000, torch.tensor([3]), 3)


def run_more_counts_than_a_float_sums_at_once():
    _repeat(1, SMALL.repeat(8) // 3, 2, cores=1)


def run_packed_batches():
    _repeat(2000, COUNTS[:10], 4)
    _repeat(30, torch.tensor([1030]), 2)


def run_wide_rows():
    _repeat(2, COUNTS[:800], 130)
    _repeat(2, COUNTS[:800], 131)
    _repeat(2, COUNTS[:800], 132)
    _repeat(1, COUNTS[:600], 300)
    _repeat(1000, torch.tensor([3]), 256)


def run_bad_counts():
    _repeat(1, COUNTS[:100], 4, surplus=1)
    _repeat(1, SMALL, 4, surplus=1)
