"""Tensors for the dense codec's tests, and the reference's view of them."""

import math

import numpy as np
import torch

from hans_npu import dense, reference

BLOCK = 16384
TABLE_BYTES = dense.fit_table(torch.zeros(1)).numel()

ARRANGEMENTS = {
    **dict.fromkeys(
        [torch.bfloat16, torch.float32, torch.float64, torch.complex64, torch.complex128],
        reference.dense.WIDE_FLOAT,
    ),
    torch.float16: reference.dense.HALF,
    **dict.fromkeys(
        [torch.float8_e4m3fn, torch.float8_e4m3fnuz, torch.float8_e5m2, torch.float8_e5m2fnuz],
        reference.dense.MINIFLOAT,
    ),
    **dict.fromkeys(
        [
            *(torch.bool, torch.uint8, torch.uint16, torch.uint32, torch.uint64),
            *(torch.int8, torch.int16, torch.int32, torch.int64),
            *(torch.float8_e8m0fnu, torch.float4_e2m1fn_x2),
        ],
        reference.dense.BYTES,
    ),
}
# One dtype for each pair of word size and arrangement.
LAYOUT_DTYPES = [
    *(torch.bfloat16, torch.float16, torch.float32, torch.float64, torch.float8_e4m3fn),
    *(torch.uint8, torch.int16, torch.int32, torch.int64),
]
KINDS = [
    "weights",
    "columns",
    "pruned",
    "mask",
    "constant",
    "positive",
    "widened",
    "noise",
    "mixed",
    "nibbles",
]


def make(kind, shape, dtype, seed=0):
    generator = torch.Generator().manual_seed(seed)
    count = math.prod(shape)
    noise = torch.randint(256, (count * dtype.itemsize,), dtype=torch.uint8, generator=generator)
    if count == 0:
        return torch.empty(shape, dtype=dtype)
    if kind == "noise" or dtype == torch.float4_e2m1fn_x2:
        return noise.view(dtype).view(shape)
    if kind == "nibbles":
        pairs = torch.randn((2, len(noise)), generator=generator).mul(2).round().clamp(-8, 7).char()
        return (pairs[0] & 15 | pairs[1] << 4).view(dtype).view(shape)
    values = torch.randn(shape, generator=generator)
    if kind == "columns" and shape:
        values *= torch.rand(shape[-1], generator=generator).mul(8).sub(4).exp2()
    elif kind == "pruned":
        values *= torch.rand(shape, generator=generator) < 0.4
    elif kind == "mask":
        values = (values > 0).float()
    elif kind == "constant":
        values.fill_(3)
    elif kind == "positive":
        values = values.abs() + 0.01
    elif kind == "widened":
        values = values.to(torch.bfloat16 if dtype == torch.float16 else torch.float16)
    if dtype.is_floating_point or dtype.is_complex:
        values = values.to(dtype)
    else:
        values = (values * 9).long().to(dtype)
    if kind == "mixed":
        raw = values.view(-1).view(torch.uint8)
        raw[: len(raw) // 3] = noise[: len(raw) // 3]
        raw[len(raw) * 2 // 3 :] = 0
    return values


def bytes_of(tensor):
    return tensor.cpu().contiguous().view(-1).view(torch.uint8).numpy().tobytes()


def words_of(tensor):
    size = tensor.element_size() // (2 if tensor.is_complex() else 1)
    return np.frombuffer(bytes_of(tensor), f"<u{size}")


def reference_table(x):
    row_words = (x.shape[-1] if x.dim() else 1) * (2 if x.is_complex() else 1)
    table = reference.dense_table.fit(words_of(x), ARRANGEMENTS[x.dtype], row_words)
    return as_tensor(table.ljust(TABLE_BYTES, b"\0"))


def reference_stream(x, table):
    return as_tensor(reference.dense.encode(words_of(x), ARRANGEMENTS[x.dtype], bytes_of(table)))


def as_tensor(data):
    return torch.from_numpy(np.frombuffer(data, np.uint8).copy())


def encode(x, table=None):
    table = dense.fit_table(x) if table is None else table
    stream, size = torch.ops.hans.dense_encode(x, table)
    return stream[: int(size)].clone()
