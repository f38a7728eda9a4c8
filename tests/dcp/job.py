"""Training jobs, one after another, each given as ACTION,FOLDER,RANKS. Prints their exit codes."""

import multiprocessing
import os
import signal
import sys

import torch
import torch._dynamo  # Or each rank would import it, for its optimizer.
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.state_dict import get_state_dict
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor
from torch.utils._pytree import tree_leaves, tree_map_only

from hans_npu.integrations.dcp import CompressedReader, CompressedWriter, _writer


def trained(seed):
    """The last layer has fewer rows than a job has ranks."""
    torch.manual_seed(seed)
    model = torch.nn.Sequential(torch.nn.Linear(96, 101), torch.nn.Linear(101, 1)).bfloat16()
    optimizer = torch.optim.AdamW(fully_shard(model).parameters(), lr=0.01 * seed)
    model(torch.randn(4, 96).bfloat16()).square().sum().backward()
    optimizer.step()
    return dict(zip(("model", "optimizer"), get_state_dict(model, optimizer), strict=True))


def whole(state):
    return tree_map_only(DTensor, DTensor.full_tensor, state)


def assert_same(a, b):
    for x, y in zip(tree_leaves(a), tree_leaves(b), strict=True):
        assert torch.equal(x, y) if isinstance(x, torch.Tensor) else x == y


def save(folder):
    _writer.PIECE_BYTES = 4096
    state = trained(1)
    expected = whole(state)
    saving = dcp.async_save(state, storage_writer=CompressedWriter(folder))
    state["model"]["0.weight"].zero_()
    saving.result()
    if dist.get_rank() == 0:
        torch.save(expected, f"{folder}.pt")


def load(folder):
    state = trained(2)
    dcp.load(state, storage_reader=CompressedReader(folder))
    assert_same(whole(state), torch.load(f"{folder}.pt"))


def die(folder):
    if dist.get_rank() == 1:
        _writer._sync = lambda file: (file.flush(), os.kill(os.getpid(), signal.SIGKILL))
    dcp.save(trained(3), storage_writer=CompressedWriter(folder))


def run(action, folder, rank, ranks, store):
    torch.set_num_threads(1)
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    dist.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=ranks)
    action(folder)
    dist.barrier()


if __name__ == "__main__":
    # Ranks are forked, so that torch is imported once for all the jobs.
    fork = multiprocessing.get_context("fork")
    for number, job in enumerate(sys.argv[1:]):
        action, folder, count = job.split(",")
        shared = int(count), os.path.abspath(f"store{number}")
        ranks = [
            fork.Process(target=run, args=(globals()[action], folder, rank, *shared))
            for rank in range(int(count))
        ]
        for rank in ranks:
            rank.start()
        for rank in ranks:
            rank.join()
        print(job, *(rank.exitcode for rank in ranks), flush=True)
