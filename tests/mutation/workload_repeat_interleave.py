"""Reaches every wait and barrier of the repeat_interleave kernels."""

import torch

import hans_npu


def _repeat(batches, counts, row_bytes, surplus=0):
    x = torch.ones(batches, len(counts), row_bytes, dtype=torch.uint8)
    status = torch.zeros(1, dtype=torch.int32)
    torch.ops.hans.repeat_interleave(x, counts, 1, int(counts.sum()) + surplus, status=status)


def run_all():
    counts = torch.randint(4, (9001,), generator=torch.Generator().manual_seed(0))
    counts[700] = 30
    with hans_npu.simulate(cores=2):
        _repeat(1, counts, 1)
        _repeat(1, counts[:1000], 12)
        _repeat(700, counts[:10], 4)
        _repeat(2, counts[:800], 200)
        _repeat(1, counts[:100], 4, surplus=1)
        torch.ops.hans.repeat_interleave(torch.ones(1000, 64), 3, 0)
