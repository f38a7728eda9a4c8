"""llama.cpp's bf16 product, through the ggml libraries in the folder that GGML_LIBRARIES names."""

import ctypes
import os
from collections.abc import Callable, Sequence
from ctypes import c_bool, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
import torch

FLOAT32, BFLOAT16 = 0, 30  # ggml_type, in ggml.h.
SPARE_BYTES = 64 << 20


class _Context(ctypes.Structure):
    _fields_ = (("bytes", c_size_t), ("memory", c_void_p), ("no_alloc", c_bool))


def available() -> bool:
    return "GGML_LIBRARIES" in os.environ


def _call(name: str, *arguments: Any) -> c_void_p:
    function = getattr(ctypes.CDLL(str(Path(os.environ["GGML_LIBRARIES"], "libggml-cpu.so"))), name)
    function.restype = c_void_p
    return c_void_p(function(*arguments))


def products(x: torch.Tensor, weights: Sequence[torch.Tensor]) -> Callable[[], torch.Tensor]:
    """A call that multiplies x by each weight, as one graph, and returns the last result."""
    memory = np.empty(sum(weight.nbytes for weight in weights) + SPARE_BYTES, np.uint8)
    start = memory.ctypes.data + -memory.ctypes.data % 64
    context = _call("ggml_init", _Context(len(memory) - 64, start, False))

    def values_of(tensor: c_void_p, shape: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
        at = (_call("ggml_get_data", tensor).value or 0) - memory.ctypes.data
        size = shape[0] * shape[1] * dtype.itemsize
        return torch.from_numpy(memory[at : at + size]).view(dtype).view(*shape)

    def copied(matrix: torch.Tensor, kind: int) -> c_void_p:
        tensor = _call("ggml_new_tensor_2d", context, kind, *map(c_int64, matrix.shape[::-1]))
        values_of(tensor, matrix.shape, matrix.dtype).copy_(matrix)
        return tensor

    graph, its_x = _call("ggml_new_graph", context), copied(x.float(), FLOAT32)
    for weight in weights:
        product = _call("ggml_mul_mat", context, copied(weight, BFLOAT16), its_x)
        _call("ggml_build_forward_expand", graph, product)
    result = values_of(product, (len(x), len(weights[-1])), torch.float32)

    def run() -> torch.Tensor:
        _call("ggml_graph_compute_with_ctx", context, graph, c_int(torch.get_num_threads()))
        return result

    return run
