"""Products that decode one group's matrix, whole or a panel of rows at a time, for a GEMM."""

import functools
from collections.abc import Iterator

import torch
from torch.nn import functional

from hans_npu._runtime.backend import kernels_for
from hans_npu._runtime.memory import empty, has_memory
from hans_npu.ops._reader import Reader, Weight

# The most that is decoded at a time for each thread, but for a single row that is longer.
PANEL_BYTES = 4 << 20
# An NPU's L2 holds this, and fewer launches matter more there.
DEVICE_PANEL_BYTES = 32 << 20


def whole(reader: Reader, weight: Weight, group: int, status: torch.Tensor | None) -> torch.Tensor:
    shape, stream = (weight.width, weight.columns), weight.stream
    if has_memory(stream):
        matrix = empty(shape, weight.dtype, stream.device)
    else:
        matrix = stream.new_empty(shape, dtype=weight.dtype)
    reader.decode(weight, group * weight.width, matrix, status)
    return matrix


def product(
    reader: Reader,
    x: torch.Tensor,
    weight: Weight,
    group: int,
    bias: torch.Tensor | None,
    out: torch.Tensor,
    status: torch.Tensor | None,
) -> None:
    """`x` and `out` are matrices."""
    on_cube = kernels_for(x) is not None and x.dtype != torch.float32
    if x.is_cpu and not on_cube and not _has_gemm(x.dtype):
        x, bias = x.float(), None if bias is None else bias.float()
    for part, panel in _panels(reader, weight, group, x.dtype, status):
        part_bias = None if bias is None else bias[part]
        if not on_cube:
            out[:, part] = functional.linear(x, panel, part_bias)
        elif part_bias is None:
            out[:, part] = torch.ops.hans.matmul(x, panel, transpose_b=True)
        else:
            sums = torch.ops.hans.matmul(x, panel, transpose_b=True, out_dtype=torch.float32)
            out[:, part] = sums.add_(part_bias)


def transposed_product(
    reader: Reader, grad: torch.Tensor, weight: Weight, group: int, exact: bool
) -> torch.Tensor:
    """`grad @ matrix`, which can itself be differentiated."""
    if exact:
        return grad @ whole(reader, weight, group, None)
    sums = grad.new_zeros(len(grad), weight.columns, dtype=torch.float32)
    for part, panel in _panels(reader, weight, group, weight.dtype, None):
        # A copy even of fp32: a second derivative keeps the panel.
        sums = sums.addmm(grad[:, part].float(), panel.to(torch.float32, copy=True))
    return sums.to(grad.dtype)


@functools.cache
def _has_gemm(dtype: torch.dtype) -> bool:
    """Without oneDNN's GEMM for a 16-bit dtype, torch takes dot products, and fp32 is faster."""
    if dtype == torch.float32:
        return True
    name = "_is_mkldnn_bf16_supported" if dtype == torch.bfloat16 else "_is_mkldnn_fp16_supported"
    return torch.backends.mkldnn.is_available() and getattr(torch.ops.mkldnn, name)()


def _panels(
    reader: Reader, weight: Weight, group: int, dtype: torch.dtype, status: torch.Tensor | None
) -> Iterator[tuple[slice, torch.Tensor]]:
    """The matrix's rows as `dtype`, some at a time, each lot in the same memory as the last."""
    stream, _, width, columns, stored_dtype = weight
    most_bytes = PANEL_BYTES * torch.get_num_threads() if stream.is_cpu else DEVICE_PANEL_BYTES
    step = max(most_bytes // max(columns * dtype.itemsize, 1), 1)
    step = step // 64 * 64 or step  # Whole tiles for the GEMM.
    scratch = stream.new_empty((min(step, width), columns), dtype=stored_dtype)
    widened = None if dtype == stored_dtype else torch.empty_like(scratch, dtype=dtype)
    for first in range(0, width, step):
        panel = scratch[: width - first]
        reader.decode(weight, group * width + first, panel, status)
        if widened is not None:
            panel = widened[: len(panel)].copy_(panel)
        yield slice(first, first + step), panel
