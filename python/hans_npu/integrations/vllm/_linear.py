"""vLLM's linear layers, embeddings and output heads, computing from compressed weights."""

from typing import Any

import torch
from torch import nn
from vllm.model_executor.layers.linear import (
    LinearMethodBase,
    UnquantizedLinearMethod,
    register_weight_loader_v2_supported_method,
)
from vllm.model_executor.layers.utils import dispatch_cpu_unquantized_gemm
from vllm.utils.torch_utils import direct_register_custom_op

from hans_npu._codecs import codec_named
from hans_npu._layers.linear import Product
from hans_npu._layers.weight import CompressedWeight, Usage
from hans_npu._runtime.status import Statuses
from hans_npu.compressed import CompressedTensor, compress, decompress
from hans_npu.integrations.vllm._options import Options


class Unchecked:
    """A status that nobody reads: the stream was made here, and asking would stall an NPU."""

    def __init__(self, stored: CompressedTensor) -> None:
        self._status = Statuses().beside(stored.payload)
        if stored.payload.is_cpu:
            # vLLM's attention uses AMX, and relies on the products that we replace to ask for it.
            torch.cpu._init_amx()

    def status(self) -> torch.Tensor | None:
        return None if torch.compiler.is_compiling() else self._status


@register_weight_loader_v2_supported_method
class CompressedMethod(LinearMethodBase):
    """No UnquantizedLinearMethod, whose `.weight` vLLM and vllm-ascend feel free to read."""

    def __init__(self, options: Options, stored: CompressedTensor | None = None) -> None:
        self._options = options
        self._product: Any = None
        if stored is not None:
            self._hold(stored)

    def _hold(self, stored: CompressedTensor) -> None:
        self._product, self._unchecked = Product(stored, self._options.exact), Unchecked(stored)

    def create_weights(self, layer: nn.Module, *args: Any, **kwargs: Any) -> None:
        UnquantizedLinearMethod().create_weights(layer, *args, **kwargs)

    def process_weights_after_loading(self, layer: Any) -> None:
        """After a reload there is nothing to do: vLLM copies the values into the first weight."""
        if self._product is None:
            self._hold(stored := compress(layer.weight.data, self._options.codec))
            weight = CompressedWeight(stored, Usage(self._options.exact))
            layer.weight = nn.Parameter(weight, requires_grad=False)

    def apply(self, layer: Any, x: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
        product = self._product
        if product.exact and x.is_cpu:
            stored = product.stored
            return torch.ops.vllm.hans_npu_cpu_linear(
                x, stored.payload, stored.shape[0], stored.codec, bias
            )
        return product(x, bias, self._unchecked.status())

    def embedding(self, layer: Any, ids: torch.Tensor) -> torch.Tensor:
        stored = self._product.stored
        return codec_named(stored.codec).gather(stored, ids, self._unchecked.status())


def _cpu_linear(
    x: torch.Tensor, stream: torch.Tensor, rows: int, codec: str, bias: torch.Tensor | None
) -> torch.Tensor:
    """On a CPU, vLLM has products of its own, and only they give its bits."""
    weight = decompress(CompressedTensor(stream, (rows, x.shape[-1]), x.dtype, codec))
    layer: Any = nn.Module()
    layer.weight = nn.Parameter(weight, requires_grad=False)
    layer.bias = None if bias is None else nn.Parameter(bias, requires_grad=False)
    dispatch_cpu_unquantized_gemm(layer, remove_weight=False)
    return layer.cpu_linear(x, weight, layer.bias)


direct_register_custom_op(
    "hans_npu_cpu_linear",
    _cpu_linear,
    fake_impl=lambda x, stream, rows, codec, bias: x.new_empty((*x.shape[:-1], rows)),
    dispatch_key="CPU",
)
