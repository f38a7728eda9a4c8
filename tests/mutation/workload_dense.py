import torch

import hans_npu
from dense_cases import BLOCK, encode, make
from dense_tiers import tiered
from hans_npu import dense

ops = torch.ops.hans
A2, A950 = "Ascend910B1", "Ascend950PR"


def round_trip(x, table=None, soc=A2):
    table = dense.fit_table(x) if table is None else table
    with hans_npu.simulate(soc, 1):
        stream = encode(x, table)
        ops.dense_decode(stream, [x.numel() - 3], x.dtype, 3)
    return stream


def run_weights():
    round_trip(make("weights", (3 * BLOCK + 5,), torch.bfloat16))


def run_one_exponent():
    x = (torch.arange(999) % 128 / 128 + 1).bfloat16()
    round_trip(x, torch.zeros_like(dense.fit_table(x)))


def run_column_offsets():
    round_trip(make("columns", (200, 192), torch.bfloat16))


def run_halves():
    round_trip(make("weights", (BLOCK + 999,), torch.float16))


def run_minifloats():
    round_trip(make("weights", (BLOCK + 999,), torch.float8_e4m3fn))


def run_tiered_lower_planes():
    round_trip(make("widened", (BLOCK + 999,), torch.float32))


def run_integers():
    round_trip(make("mixed", (3 * BLOCK,), torch.int16))
    round_trip(make("positive", (999,), torch.int64))


def run_an_alphabet():
    round_trip(make("nibbles", (BLOCK + 999,), torch.uint8))
    round_trip(make("nibbles", (BLOCK + 999,), torch.int32))


def run_wide_and_long_tiers():
    round_trip(*tiered(2 * BLOCK - 3, [3, 4, 1], escape=0.4))
    round_trip(*tiered(BLOCK, [1] * 7, escape=0.99, strays=1))
    round_trip(*tiered(999, [2], escape=0.5, strays=1))
    round_trip(*tiered(1000, [], low_bits=3, strays=1))


def run_a_table_that_does_not_pay():
    round_trip(*tiered(999, [4, 4, 4], escape=0.9))
    round_trip(*tiered(999, [1], escape=0.95))


def run_nearly_constant():
    x, table = tiered(999, [1], escape=1, strays=1)
    x[5] += 1
    round_trip(x, table)


def run_several_rounds():
    x = make("constant", (33 * BLOCK,), torch.int64)
    x[::BLOCK] = 0
    table = dense.fit_table(x)
    with hans_npu.simulate(cores=2):
        encode(x, table)


def run_rows_and_bad_data():
    x = make("weights", (40, 50), torch.bfloat16)
    stream = round_trip(x)
    status = torch.zeros(1, dtype=torch.int32)
    with hans_npu.simulate(cores=1):
        ops.dense_gather(stream, x.shape, x.dtype, torch.tensor([7, 0, 39, 40]), status=status)


def run_the_950():
    round_trip(make("weights", (2 * BLOCK + 5,), torch.bfloat16), soc=A950)


def run_plain_planes_on_the_950():
    round_trip(make("noise", (2100,), torch.int64), soc=A950)


def run_an_alphabet_on_the_950():
    round_trip(make("nibbles", (999,), torch.int32), soc=A950)
