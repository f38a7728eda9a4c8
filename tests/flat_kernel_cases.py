"""Starts the flat kernels directly, on whichever simulated chip is current."""

import numpy as np
import torch

from flat_cases import words
from hans_npu._runtime.backend import kernels_for
from hans_npu.ops import _flat_kernels
from hans_npu.reference import flat as reference

# No value of a test's, so that an output which a kernel skips shows.
UNWRITTEN = 12345.0


def as_stream(data):
    return torch.from_numpy(np.frombuffer(data, np.uint8).copy())


def reference_stream(x):
    return as_stream(reference.encode(words(x)))


def encode(x):
    """The stream, and the rest of its buffer, which started as 0xAA."""
    buffer = torch.full((2 * x.nbytes + 1024,), 0xAA, dtype=torch.uint8)
    size = torch.zeros(1, dtype=torch.int64)
    _flat_kernels.encode(kernels_for(x), x, buffer, size)
    return buffer[: size.item()], buffer[size.item() :]


def _run(kernel, shape, *arguments):
    """The output, and whether the kernel reported bad data."""
    out = torch.full(shape, UNWRITTEN, dtype=torch.bfloat16)
    status = torch.zeros(1, dtype=torch.int32)
    kernel(kernels_for(out), *arguments, out, status)
    return out, status.item() != 0


def decode(stream, shape, first=0, count=None):
    rows, columns = shape
    count = rows - first if count is None else count
    return _run(_flat_kernels.decode, (count, columns), stream, rows, first)


def gather(stream, shape, indices):
    indices = torch.tensor(indices, dtype=torch.int64)
    return _run(_flat_kernels.gather, (len(indices), shape[1]), stream, shape[0], indices)


def linear(x, stream, n, bias=None):
    return _run(_flat_kernels.linear, (len(x), n), x, stream, bias)


def grouped_linear(x, stream, n, sizes, bias=None):
    sizes = torch.tensor(sizes, dtype=torch.int64)
    return _run(_flat_kernels.grouped_linear, (len(x), n), x, stream, sizes, bias)


def integers(*shape, seed=0):
    """Small enough that float32 sums them exactly, in any order."""
    generator = torch.Generator().manual_seed(seed)
    return torch.randint(-4, 5, shape, generator=generator).bfloat16()


def exact_product(x, weight, bias=None):
    product = x.double() @ weight.double().T
    return (product if bias is None else product + bias.double()).bfloat16()
