"""torch's products and look-ups, computed from a weight's stream or from only the rows they need.

These run below autograd, `vmap` and the compiler, and know a weight's views by their strides. So
they serve experts however a model multiplies them. Each returns None for a call that it declines.
"""

from collections.abc import Callable
from typing import Any

import torch

from hans_npu._layers import contents
from hans_npu._layers.linear import grouped_linear, linear
from hans_npu._layers.step import step_status
from hans_npu._runtime.memory import Encoded, has_memory, is_strided
from hans_npu.ops.dense_linear import DTYPES

Result = torch.Tensor | None
Operator = torch._ops.OpOverload
_INDEX_DTYPES = (torch.int32, torch.int64)


def _can_multiply(x: torch.Tensor, weight: Any) -> bool:
    """Whether `x @ weight` is well formed, and only the weight is compressed."""
    return (
        isinstance(weight, Encoded)
        and not isinstance(x, Encoded)
        and is_strided(x)
        and x.dtype == weight.dtype == weight._stored.dtype  # type: ignore[attr-defined]
        and x.dtype in DTYPES
        and x.device == weight.device
        and weight.dim() >= 2
        and weight.numel() > 0
        and x.shape[-1:] == weight.shape[-2:-1]
    )


def _streams(weight: Any) -> bool:
    """Whether each matrix of this view is the transpose of one in the stream, and may be fused."""
    rows, columns = weight._stored.shape[-2:]
    return (
        not weight.usage.exact
        and weight.shape[-2:] == (columns, rows)
        and weight.stride()[-2:] == ((rows, 1) if weight.usage.transposed else (1, columns))
        and weight.storage_offset() % (rows * columns) == 0
    )


def _has_every_expert(weight: Any) -> bool:
    """Whether index i of this view's first dimension lies within expert i, for every expert."""
    shape = weight._stored.shape
    return (
        weight.dim() == len(shape) == 3
        and (len(weight), weight.stride(0)) == (shape[0], shape[1] * shape[2])
        and weight.storage_offset() == 0
        and weight.stride()[1:] in ((weight.shape[2], 1), (1, weight.shape[1]))
        and weight.numel() == shape.numel()
    )


def _one_matrix(x: torch.Tensor, weight: Any, bias: torch.Tensor | None = None) -> torch.Tensor:
    stored = weight.stored
    if stored.ndim == 2:
        return linear(x, stored, bias, status=step_status(stored.payload))
    expert = weight.storage_offset() // stored.shape[1:].numel()
    rows = x.flatten(0, -2)
    sizes = torch.zeros(len(stored), dtype=torch.int64, device=x.device)
    sizes[expert].fill_(rows.shape[0])
    biases = None if bias is None else bias.expand(len(stored), -1)
    return _grouped(rows, weight, sizes, biases).view(*x.shape[:-1], -1)


def _grouped(x: torch.Tensor, weight: Any, sizes: torch.Tensor, bias: Result = None) -> Any:
    stored = weight.stored
    return grouped_linear(x, stored, sizes, bias, status=step_status(stored.payload))


def _sizes(ends: torch.Tensor) -> torch.Tensor:
    return torch.diff(ends, prepend=ends.new_zeros(1)).long()


def _is_on_host(x: torch.Tensor) -> bool:
    """Whether its values can be read without waiting for a device or breaking a graph."""
    return x.is_cpu and has_memory(x)


def _mm(func: Operator, x: torch.Tensor, weight: Any) -> Result:
    if not _can_multiply(x, weight) or (x.dim(), weight.dim()) != (2, 2):
        return None
    if x.shape[0] == 0:  # Some models multiply every expert, chosen or not.
        return x.new_empty(0, weight.shape[1])
    return _one_matrix(x, weight) if _streams(weight) else None


def _addmm(func: Operator, bias: Any, x: torch.Tensor, weight: Any, **options: Any) -> Result:
    if not _can_multiply(x, weight) or (x.dim(), weight.dim()) != (2, 2) or options:
        return None
    if isinstance(bias, Encoded) or (bias.shape, bias.dtype) != (weight.shape[1:], x.dtype):
        return None
    return _one_matrix(x, weight, bias) if x.shape[0] and _streams(weight) else None


def _bmm(func: Operator, x: torch.Tensor, weight: Any) -> Result:
    if not _can_multiply(x, weight) or (x.dim(), weight.dim()) != (3, 3) or not _streams(weight):
        return None
    if x.shape[0] != len(weight) or x.numel() == 0:
        return None
    if weight.stride(0) == 0:  # As `matmul` spreads one matrix over a strided batch.
        return _one_matrix(x, weight)
    if not _has_every_expert(weight):
        return None
    # Llama 4 gives every token to every expert, as a row of zeros unless the token chose it.
    experts, tokens, _ = x.shape
    chosen = x.any(-1)
    if _is_on_host(x):
        out = x.new_zeros(experts, tokens, weight.shape[2])
        out[chosen] = _grouped(x[chosen], weight, chosen.sum(1))
        return out
    # With no sizes read back, an idle expert's zeros go to a neighbour that is decoded anyway.
    ends = (torch.arange(1, experts + 1, device=x.device) * tokens * chosen.any(1)).cummax(0)[0]
    ends = torch.where(ends == ends[-1], experts * tokens, ends)
    return _grouped(x.flatten(0, 1), weight, _sizes(ends)).view(experts, tokens, -1)


def _grouped_mm(func: Operator, x: Any, weight: Any, offs: Any = None, *rest: Any) -> Result:
    if not _can_multiply(x, weight) or x.dim() != 2 or not _has_every_expert(weight):
        return None
    if rest or offs is None or (offs.shape, offs.dtype) != (weight.shape[:1], torch.int32):
        return None
    sizes = _sizes(offs)
    if _streams(weight):
        return _grouped(x, weight, sizes)
    count = int(sizes.count_nonzero()) if _is_on_host(x) else torch.sym_min(x.shape[0], len(weight))
    chosen = (sizes == 0).float().argsort(stable=True)[: torch.sym_max(count, 1)]
    values = weight.as_aligned(contents.gather(weight.stored, weight.usage.transposed, chosen))
    values = values.as_strided((values.shape[0], *weight.shape[1:]), weight.stride())
    return func(x, values, sizes[chosen].cumsum(0, dtype=torch.int32))


def _rows(weight: Any, indices: Any) -> Result:
    if isinstance(indices, Encoded) or indices.dtype not in _INDEX_DTYPES or not indices.numel():
        return None
    if weight.part is not None or (weight.usage.transposed and weight.dim() == 2):
        return None
    return contents.gather(weight.stored, weight.usage.transposed, indices)


def _embedding(func: Operator, weight: Any, indices: Any, *_: Any) -> Result:
    return _rows(weight, indices) if weight.dim() == 2 else None


def _index_select(func: Operator, weight: Any, dim: int, indices: Any) -> Result:
    return _rows(weight, indices) if dim == 0 and indices.dim() == 1 else None


def _index(func: Operator, weight: Any, indices: list[Any]) -> Result:
    if len(indices) != 1 or indices[0] is None or indices[0].dtype not in _INDEX_DTYPES:
        return None
    if not isinstance(weight, Encoded) or weight.dim() == 0:
        return None
    rows = indices[0].to(weight.device)
    return _rows(weight, torch.where(rows < 0, rows + len(weight), rows))


# By name, since one belongs to a package that may not be imported.
BY_NAME: dict[str, Callable[..., Result]] = {
    "aten::mm": _mm,
    "aten::addmm": _addmm,
    "aten::bmm": _bmm,
    "aten::_grouped_mm": _grouped_mm,
    "transformers::grouped_mm_fallback": _grouped_mm,
    "aten::embedding": _embedding,
    "aten::index_select": _index_select,
    "aten::index.Tensor": _index,
}
