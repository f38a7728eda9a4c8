"""Run on two ranks: each collective does to a compressed weight what it does to a plain one."""

import torch
import torch.distributed as dist
from torch.distributed import _functional_collectives as functional

from hans_npu.weight import CompressedWeight, Usage

dist.init_process_group("gloo")
rank, peer = dist.get_rank(), 1 - dist.get_rank()


def exchange(w):
    # Both receive first, so this would hang if receiving waited.
    for work in [dist.irecv(w[:4], peer), dist.isend(w[4:], peer)]:
        work.wait()


CALLS = [
    lambda w: dist.broadcast(w, 0),
    lambda w: dist.broadcast(w.data[2:5], 1, async_op=True).wait(),
    dist.all_reduce,
    lambda w: dist.all_gather(list(w.chunk(2)), torch.full((4, 64), float(rank))),
    lambda w: dist.send(w, 1) if rank == 0 else dist.recv(w, 0),
    lambda w: w.copy_(functional.all_reduce(w, "sum", dist.group.WORLD).wait()),
    exchange,
]
for number, call in enumerate(CALLS):
    plain = torch.randn(8, 64, generator=torch.Generator().manual_seed(rank))
    weight = torch.nn.Parameter(CompressedWeight.of(plain, Usage()), requires_grad=False)
    call(plain), call(weight)
    assert torch.equal(weight, plain), number
print("all alike")
dist.destroy_process_group()
