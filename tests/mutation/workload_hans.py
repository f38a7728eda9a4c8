"""Reaches every wait and barrier of the HANS kernels, in every order that they can come in."""

import torch

import hans_npu
from hans_streams import as_tensor, zeroed_buffers
from hans_vectors import generate

hans = torch.ops.hans
TILE = 4096
A2, A950 = "Ascend910B1", "Ascend950PR"


def _round_trip(
    kind, count, itemsize, *, soc=A2, blocks=1, statistic=True, var_bytes=None, **options
):
    x = as_tensor(generate(kind, 1, count, itemsize))
    buffers = zeroed_buffers(x, var_bytes=var_bytes, **options)
    options.pop("fixed_bytes", None)
    status = torch.zeros(1, dtype=torch.int32)
    with hans_npu.simulate(soc, blocks):
        hans.encode.out(x, **buffers, **options, statistic=statistic, status=status)
        hans.decode.out(**buffers, reshuff=options["reshuff"], out=x, status=status)


def run_tiny():
    for itemsize in (2, 4):
        for count in (0, 70):
            _round_trip("skewed", count, itemsize, reshuff=True)
            _round_trip("constant", count, itemsize, reshuff=False, fixed_bytes=512)
    _round_trip("constant", 64, 2, reshuff=False, fixed_bytes=512, var_bytes=1)
    _round_trip("constant", 64, 2, reshuff=False, fixed_bytes=512 + 8448)


def run_narrow_ranks():
    _round_trip("skewed", 6 * TILE + 70, 2, reshuff=True)


def run_wide_ranks_then_spill():
    _round_trip("uniform", 8 * TILE, 2, reshuff=False, fixed_bytes=26_000, statistic=False)


def run_32_bit_values_then_spill():
    _round_trip("skewed", 10 * TILE + 70, 4, reshuff=False, fixed_bytes=18_000)


def run_two_cores_on_one_block():
    _round_trip("constant", 16 * TILE, 2, reshuff=True, cores=2)
    _round_trip("constant", 16 * TILE, 2, reshuff=False, cores=2, fixed_bytes=18_000)
    _round_trip("constant", 16 * TILE, 4, reshuff=False, cores=2, fixed_bytes=512)


def run_counts_from_three_blocks():
    _round_trip("constant", 6 * TILE, 2, reshuff=True, blocks=3)


def run_long_compaction():
    _round_trip("uniform", 20 * TILE, 2, reshuff=True, statistic=False)


def run_the_950():
    _round_trip("skewed", 2 * TILE + 70, 2, soc=A950, reshuff=True)


def run_32_bit_values_then_spill_on_the_950():
    _round_trip("constant", 6 * TILE + 70, 4, soc=A950, reshuff=False, fixed_bytes=512 + 8448 + 256)
