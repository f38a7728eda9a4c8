"""`hans_npu.distributed.send` against torch's, between two processes on loopback at set rates."""

import contextlib
import functools
import os
import socket
import struct
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
from torch import distributed as dist

from benchmarks import models
from benchmarks.harness import at_most, print_table, race
from hans_npu.distributed import recv, send

MOST_BYTES = 0.68
LINKS_GBIT = (1, 2.5, 5, 10, None)
KV_TOKENS = 2048
SO_MAX_PACING_RATE = 47  # Linux's, which Python does not name.


def limit_links(gigabits: float | None) -> None:
    """Have the kernel pace every socket of this process, gloo's among them."""
    rate = struct.pack("Q", 2**64 - 1 if gigabits is None else int(gigabits * 1e9 / 8))
    for entry in Path("/proc/self/fd").iterdir():
        if entry.is_socket():
            with contextlib.closing(socket.socket(fileno=os.dup(int(entry.name)))) as each:
                each.setsockopt(socket.SOL_SOCKET, SO_MAX_PACING_RATE, rate)


def plainly(tensors: list[torch.Tensor]) -> None:
    post: Callable[..., dist.Work | None] = dist.irecv if dist.get_rank() else dist.isend
    for work in [post(x, 1 - dist.get_rank()) for x in tensors]:
        assert work is not None
        work.wait()
    dist.barrier()


def compressed(tensors: list[torch.Tensor]) -> int:
    if dist.get_rank() == 0:
        return send(tensors, 1)
    recv(tensors, 0)
    return 0


def measure(name: str, expected: list[torch.Tensor]) -> list[object]:
    size = sum(x.nbytes for x in expected)
    tensors = [x.clone() if dist.get_rank() == 0 else torch.zeros_like(x) for x in expected]
    sent = compressed(tensors)
    assert all(map(torch.equal, tensors, expected))
    calls = {call.__name__: functools.partial(call, tensors) for call in (plainly, compressed)}
    cells = []
    for gigabits in LINKS_GBIT:
        limit_links(gigabits)
        theirs, ours = (size * 8 / 1e9 / seconds for seconds in race(calls, 3).values())
        cells.append(f"{ours / theirs:.2f}x ({ours:.1f} to {theirs:.1f})")
    return [name, at_most(sent / size, MOST_BYTES), *cells, f"{ours:.1f} Gbit/s"]


def as_rank(rank: int, folder: str) -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    rows = [measure(*case) for case in torch.load(f"{folder}/data.pt").items()]
    dist.destroy_process_group()
    if rank == 0:
        links = (f"{each} Gbit/s" if each else "Unlimited" for each in LINKS_GBIT)
        print_table(
            "distributed: speed to torch's send (Gbit/s of tensors, ours to theirs), a core a rank",
            ["Data", "Bytes sent", *links, "Wins below"],
            rows,
        )


def run() -> None:
    data = {
        "SmolLM2's weights": list(models.weights(models.SMOLLM2).values()),
        f"Its KV cache, {KV_TOKENS:,} tokens": models.kv_cache(models.SMOLLM2, KV_TOKENS),
    }
    with tempfile.TemporaryDirectory() as folder:
        torch.save(data, f"{folder}/data.pt")
        torch.multiprocessing.spawn(as_rank, (folder,), nprocs=2)
