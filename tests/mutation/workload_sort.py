"""Reaches every wait and barrier of the sort kernels."""

import math

import torch

import hans_npu


def _values(rows, length, dtype):
    x = torch.randn(rows, length, generator=torch.Generator().manual_seed(0)).to(dtype)
    x[:, 1::97] = math.inf
    x[:, 2::89] = math.nan
    return x


def run_all():
    with hans_npu.simulate(cores=1):
        torch.ops.hans.sort(_values(3, 2100, torch.float16))
        torch.ops.hans.sort(_values(130, 5, torch.float32), -1, True)
    with hans_npu.simulate(cores=2):
        torch.ops.hans.sort(_values(1, 17_000, torch.bfloat16))
        torch.ops.hans.sort(_values(1, 33_000, torch.float32).sort().values, -1, True)
