"""vLLM's linear layers, computing from compressed weights."""

from typing import Any

import torch
from torch import nn
from vllm.model_executor.layers.linear import (
    LinearMethodBase,
    UnquantizedLinearMethod,
    register_weight_loader_v2_supported_method,
)
from vllm.model_executor.layers.utils import dispatch_cpu_unquantized_gemm
from vllm.model_executor.model_loader.reload.layerwise import initialize_online_processing
from vllm.utils.torch_utils import direct_register_custom_op

from hans_npu._layers.weight import CompressedWeight
from hans_npu.compressed import compress


@register_weight_loader_v2_supported_method
class CompressedLinearMethod(LinearMethodBase):
    # So that each layer takes memory, and is compressed, as soon as its shards have been read.
    uses_meta_device = True

    def __init__(self, exact: bool) -> None:
        self.exact = exact

    def create_weights(self, layer: nn.Module, *args: Any, **kwargs: Any) -> None:
        with torch.device("meta"):
            UnquantizedLinearMethod().create_weights(layer, *args, **kwargs)
        initialize_online_processing(layer)

    def process_weights_after_loading(self, layer: Any) -> None:
        if isinstance(layer.weight, CompressedWeight):
            return
        stored = compress(layer.weight.data)
        # After a reload, vLLM puts back the first parameter, which must share this.
        if hasattr(layer, "hans_stored"):
            layer.hans_stored.payload = stored.payload
        else:
            layer.hans_stored = stored
        layer.weight = nn.Parameter(CompressedWeight(layer.hans_stored), requires_grad=False)

    def apply(self, layer: Any, x: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
        # No status: the stream was made in this process, and asking would stall an NPU.
        stored = layer.hans_stored
        if self.exact and x.is_cpu:
            weight = torch.ops.hans.dense_decode(stored.payload, stored.shape, stored.dtype)
            return torch.ops.vllm.hans_npu_cpu_linear(x, weight, bias)
        return torch.ops.hans.dense_linear(x, stored.payload, stored.shape[0], bias, self.exact)


def _cpu_linear(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    """On a CPU, vLLM has products of its own, and only they give its bits."""
    layer: Any = nn.Module()
    layer.weight = nn.Parameter(weight, requires_grad=False)
    layer.bias = None if bias is None else nn.Parameter(bias, requires_grad=False)
    dispatch_cpu_unquantized_gemm(layer, remove_weight=False)
    return layer.cpu_linear(x, weight, layer.bias)


direct_register_custom_op(
    "hans_npu_cpu_linear",
    _cpu_linear,
    fake_impl=lambda x, weight, bias: x.new_empty((*x.shape[:-1], len(weight))),
    dispatch_key="CPU",
)
