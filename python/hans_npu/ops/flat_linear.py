"""`torch.ops.hans.flat_linear` and `flat_grouped_linear`: products with a flat stream."""

import torch

from hans_npu import _core
from hans_npu._runtime.backend import KernelBackend
from hans_npu._runtime.memory import span
from hans_npu.ops import _flat_kernels
from hans_npu.ops._flat_matrix import DTYPE
from hans_npu.ops._products import define_products
from hans_npu.ops._reader import NO_SPAN, Reader, Weight


class FlatReader(Reader):
    codec = "flat"
    dtypes = (DTYPE,)

    def decode(
        self, weight: Weight, first: int, out: torch.Tensor, status: torch.Tensor | None
    ) -> None:
        shape = (weight.groups * weight.width, weight.columns)
        torch.ops.hans.flat_decode.out(weight.stream, shape, first, out=out, status=status)

    def most_fused(self, columns: int) -> int:
        return _core.flat_most_fused_batch()

    def fused(
        self,
        x: torch.Tensor,
        stream: torch.Tensor,
        width: int,
        sizes: torch.Tensor | None,
        bias: torch.Tensor | None,
    ) -> torch.Tensor:
        *batch, columns = x.shape
        out = x.new_empty((*batch, width))
        _core.flat_linear(
            span(stream),
            width,
            columns,
            NO_SPAN if sizes is None else span(sizes),
            x.numel() // columns,
            span(x),
            NO_SPAN if bias is None else span(bias),
            span(out),
            torch.get_num_threads(),
        )
        return out

    def launched(
        self,
        backend: KernelBackend,
        x: torch.Tensor,
        weight: Weight,
        sizes: torch.Tensor | None,
        bias: torch.Tensor | None,
        status: torch.Tensor | None,
    ) -> torch.Tensor:
        out = x.new_empty(len(x), weight.width)
        if sizes is None:
            _flat_kernels.linear(backend, x, weight.stream, bias, out, status)
        else:
            _flat_kernels.grouped_linear(backend, x, weight.stream, sizes, bias, out, status)
        return out


READER = FlatReader()
define_products(READER)
