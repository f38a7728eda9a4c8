import copy
import pickle
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import hans_npu
from hans_npu import _core
from hans_npu._layers.pages import Page
from hans_npu._runtime.lasting import SMALL_BYTES, lasting_block, tensor_over
from hans_npu._runtime.recycler import Recycler

RESIDENT = """
import sys, torch, hans_npu
from benchmarks.harness import settled_megabytes, status_megabytes

def made(count):
    return [hans_npu.compress(torch.randn(8192).bfloat16()) for _ in range(count)]

torch.set_num_threads(1)
made(1)
before = settled_megabytes()
held = made(3000)
print(status_megabytes("VmRSS") - before)
del held[1:]
print(status_megabytes("VmRSS") - before)
"""


def test_blocks_keep_their_bytes_whatever_is_freed_around_them():
    chance, held = random.Random(0), []
    for step in range(3000):
        if held and chance.random() < 0.45:
            tensor, value = held.pop(chance.randrange(len(held)))
            assert (tensor.numpy() == value).all()
        else:
            size = chance.choice([0, 1, 63, 4095, 4097, chance.randrange(200_000)])
            tensor = tensor_over(lasting_block(np.full(size, step % 255 + 1, np.uint8)))
            assert tensor.data_ptr() % 64 == 0 and len(tensor) == size
            held.append((tensor, step % 255 + 1))
    assert all((tensor.numpy() == value).all() for tensor, value in held)


@pytest.mark.parametrize("size", [2**62, 2**64 - 1])
def test_an_impossible_size_is_refused(size):
    with pytest.raises(MemoryError):
        _core.lasting_block(size)


@pytest.mark.parametrize("values", [0, 8192, SMALL_BYTES * 2 // 3, SMALL_BYTES])
def test_a_payload_owns_exactly_its_bytes(values):
    x = torch.randn(values).bfloat16()
    c = hans_npu.compress(x)
    page = Page.of(c)
    for each in (
        c,
        c.from_bytes(c.to_bytes()),
        copy.deepcopy(page),
        pickle.loads(pickle.dumps(page)),
    ):
        assert each.payload.untyped_storage().nbytes() == each.nbytes == c.nbytes
        assert torch.equal(hans_npu.decompress(each), x)


def test_small_tensors_shrink_by_the_systems_count_and_are_given_back():
    root = Path(__file__).parents[2]
    output = subprocess.check_output([sys.executable, "-c", RESIDENT], cwd=root, text=True)
    held, dropped = (float(line) * 1e6 / (3000 * 16384) for line in output.split())
    assert 0.6 < held < 0.9 and dropped < 0.25


def test_a_temporary_is_recycled_only_once_nothing_refers_to_it():
    recycler, like = Recycler(), torch.empty(0)
    first = recycler.empty((512, 512), like)
    address, view = first.data_ptr(), first[1:]
    del first
    second = recycler.empty((512, 512), like)
    assert second.data_ptr() != address
    del view
    assert recycler.empty((500, 512), like).data_ptr() == address
