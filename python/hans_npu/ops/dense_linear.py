"""`torch.ops.hans.dense_linear` and `dense_grouped_linear`: products with a dense stream."""

import torch

from hans_npu import _core
from hans_npu._runtime.memory import span
from hans_npu.ops._dense_layout import layout_of
from hans_npu.ops._products import define_products
from hans_npu.ops._reader import NO_SPAN, Reader, Weight

DTYPES = (torch.bfloat16, torch.float16, torch.float32)
# Past this many rows of x, arithmetic outweighs reading the weight, and torch's GEMM is faster.
MOST_FUSED_BATCH = 16
MOST_SCRATCH_BYTES = 4 << 20


class DenseReader(Reader):
    codec = "dense"
    dtypes = DTYPES

    def decode(
        self, weight: Weight, first: int, out: torch.Tensor, status: torch.Tensor | None
    ) -> None:
        torch.ops.hans.dense_decode.out(
            weight.stream, first * weight.columns, out=out, status=status
        )

    def most_fused(self, columns: int) -> int:
        # Up to four rows of the weight are decoded together, and x is widened to fp32.
        return min(MOST_FUSED_BATCH, MOST_SCRATCH_BYTES // (4 * columns or 1) - 4)

    def fused(
        self,
        x: torch.Tensor,
        stream: torch.Tensor,
        width: int,
        sizes: torch.Tensor | None,
        bias: torch.Tensor | None,
    ) -> torch.Tensor:
        *batch, columns = x.shape
        sums = x.new_empty((*batch, width), dtype=torch.float32)
        _core.dense_linear(
            layout_of(x.dtype),
            span(stream),
            width,
            columns,
            NO_SPAN if sizes is None else span(sizes),
            x.numel() // columns,
            span(x),
            span(sums),
            torch.get_num_threads(),
        )
        if bias is not None and sizes is not None:
            of_rows = bias.repeat_interleave(sizes, dim=0)
            sums[: len(of_rows)] += of_rows
        elif bias is not None:
            sums += bias
        return sums.to(x.dtype)


READER = DenseReader()
define_products(READER)
