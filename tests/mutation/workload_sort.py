"""Reaches every wait and barrier of the sort kernels."""

import math

import torch

import hans_npu


def _values(rows, length, dtype):
    x = torch.randn(rows, length, generator=torch.Generator().manual_seed(0)).to(dtype)
    x[0, 1::97] = x[-1, 1::97] = math.inf
    x[0, 2::89] = x[-1, 2::89] = math.nan
    return x


def _sort(x, cores=1, descending=False, soc="Ascend910B1"):
    with hans_npu.simulate(soc, cores):
        torch.ops.hans.sort(x, -1, descending)


def run_short_rows():
    _sort(_values(3, 2100, torch.float16))
    _sort(_values(300, 5, torch.float32), descending=True)
    _sort(_values(3, 2112, torch.bfloat16), descending=True)


def run_long_rows_of_its_own():
    _sort(_values(3, 9000, torch.bfloat16))


def run_long_rows_shared_and_then_its_own():
    _sort(_values(3, 4500, torch.float32), cores=2, descending=True)


def run_three_passes_over_sorted_values():
    _sort(_values(1, 70_000, torch.float32).sort().values, cores=3)


def run_on_a_950():
    _sort(_values(3, 2100, torch.float16), soc="Ascend950PR")
    _sort(_values(3, 4500, torch.float32), cores=2, soc="Ascend950PR")
