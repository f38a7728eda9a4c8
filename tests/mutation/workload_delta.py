import torch

import hans_npu
from delta_cases import BLOCK_BYTES, changed, pair, words_view
from hans_npu import compress, decompress

BLOCK = BLOCK_BYTES // 8


def round_trip(new, old, soc="Ascend910B1"):
    with hans_npu.simulate(soc, 1):
        delta = compress(new, base=old)
        decompress(delta, base=old)


def run_few_changes():
    round_trip(*pair("few", (3 * BLOCK + 5,), torch.float64))


def run_the_950():
    round_trip(*pair("few", (2 * BLOCK + 300,), torch.float64), soc="Ascend950PR")
    new, old = pair("none", (999,), torch.int32)
    new[1:100] += 1  # Two registers of changes meet inside a block of UB.
    round_trip(new, old, soc="Ascend950PR")


def run_a_short_block():
    round_trip(*pair("few", (999,), torch.bfloat16))
    round_trip(*pair("tuned", (999,), torch.bfloat16))


def run_whole():
    round_trip(*pair("zeroed", (999,), torch.bfloat16))


def run_every_kind_of_block():
    _, old = pair("none", (6, BLOCK), torch.int64)
    kinds = ["unrelated", "few", "unrelated", "none", "tuned", "unrelated"]
    new = torch.stack([changed(row, kind) for row, kind in zip(old, kinds, strict=True)])
    with hans_npu.simulate(cores=1):
        stream, size = torch.ops.hans.delta_encode(new, old)
        torch.ops.hans.delta_apply(old, stream[:size])


def run_several_rounds():
    new, old = pair("none", (66 * BLOCK,), torch.int64)
    words_view(new)[:: BLOCK // 2] += 1
    with hans_npu.simulate(cores=2):
        stream, size = torch.ops.hans.delta_encode(new, old)
    with hans_npu.simulate(cores=1):
        torch.ops.hans.delta_apply(old, stream[:size])


def run_a_wrong_base():
    new, old = pair("few", (999,), torch.bfloat16)
    stream, status = compress(new, base=old).payload, torch.zeros(1, dtype=torch.int32)
    with hans_npu.simulate(cores=1):
        torch.ops.hans.delta_apply(new, stream, status=status)
