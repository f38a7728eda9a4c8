"""A mixture's experts under vllm-ascend, which keeps its routing, exchange and activation.

Each of its paths ends in `npu_grouped_matmul`, with the rows sorted by expert. We answer that call.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from vllm.model_executor.layers.fused_moe import FusedMoEMethodBase

from hans_npu._codecs import codec_named
from hans_npu._layers.linear import grouped_linear
from hans_npu._layers.weight import CompressedWeight
from hans_npu.compressed import CompressedTensor
from hans_npu.integrations.vllm._linear import Unchecked
from hans_npu.integrations.vllm._options import Options

# The meanings of `group_list_type`.
_RUNNING_TOTALS, _COUNTS = 0, 1


class AscendExperts(FusedMoEMethodBase):
    """Goes in front of AscendUnquantizedFusedMoEMethod."""

    def hold(
        self, layer: Any, up: CompressedTensor, down: CompressedTensor, options: Options
    ) -> None:
        self._operands = Operand(up, options.exact), Operand(down, options.exact)

    def process_weights_after_loading(self, layer: Any) -> None:
        """After a reload, vLLM copies the values into the first weights, which are transposed."""
        for name in ("w13_weight", "w2_weight"):
            if not isinstance(weight := getattr(layer, name), CompressedWeight):
                setattr(layer, name, nn.Parameter(weight.data.mT, requires_grad=False))

    def apply(self, layer: Any, *args: Any, **kwargs: Any) -> Any:
        return super().apply(_WithOperands(layer, *self._operands), *args, **kwargs)


class _WithOperands:
    def __init__(self, layer: nn.Module, up: "Operand", down: "Operand") -> None:
        self._layer, self.w13_weight, self.w2_weight = layer, up, down

    def __getattr__(self, name: str) -> Any:
        return getattr(self._layer, name)


class Operand:
    """The weight of a grouped product. It is no tensor, so that any other use of it fails."""

    def __init__(self, stored: CompressedTensor, exact: bool) -> None:
        experts, rows, columns = stored.shape
        self.shape = torch.Size((experts, columns, rows))
        self._stored, self._exact, self._unchecked = stored, exact, Unchecked(stored)

    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if args or not func.__name__.startswith("npu_grouped_matmul"):
            return NotImplemented
        return kwargs["weight"][0]._multiply(func, **kwargs)

    def _multiply(
        self,
        theirs: Callable[..., Any],
        x: list[torch.Tensor],
        weight: list["Operand"],
        group_list: torch.Tensor,
        group_list_type: int,
        split_item: int,
        group_type: int,
        bias: list[torch.Tensor] | None = None,
    ) -> list[torch.Tensor]:
        """Reads nothing back, and no shape depends on the data, so that a graph can capture it."""
        form = len(x), len(weight), split_item, group_type
        if form != (1, 1, 2, 0) or group_list_type not in (_RUNNING_TOTALS, _COUNTS):
            raise NotImplementedError("compressed experts take one x, whose rows are in groups")
        (rows,), stored, status = x, self._stored, self._unchecked.status()
        sizes = group_list.long()
        if group_list_type == _RUNNING_TOTALS:
            sizes = torch.cat([sizes[:1], sizes[1:] - sizes[:-1]])
        if len(rows) == 0:
            return [rows.new_empty(0, self.shape[2])]
        if stored.codec == "flat" and not self._exact:
            added = None if bias is None else bias[0].to(rows.dtype)
            return [grouped_linear(rows, stored, sizes, added, status=status)]

        # No more experts have rows than there are rows. Those that have come first, in their order.
        experts = torch.arange(len(sizes), device=sizes.device)
        rank = (experts + len(sizes) * (sizes == 0)).float()
        chosen = rank.sort().indices[: len(rows)]
        return theirs(
            x=x,
            weight=[codec_named(stored.codec).gather(stored, chosen, status).mT.contiguous()],
            bias=None if bias is None else [bias[0].index_select(0, chosen)],
            split_item=split_item,
            group_list_type=_COUNTS,
            group_type=group_type,
            group_list=sizes.index_select(0, chosen),
        )
