"""A mixture's experts on a CPU. Only those that the batch chose are decoded."""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional
from vllm.model_executor.layers.fused_moe import FusedMoEMethodBase
from vllm.utils.torch_utils import direct_register_custom_op

from hans_npu._layers.linear import grouped_linear
from hans_npu.compressed import CompressedTensor
from hans_npu.integrations.vllm import _releases
from hans_npu.integrations.vllm._options import Options

# What vLLM's CPU kernel has. gpt-oss's interleaves its two halves, and has fixed constants.
_GATES: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "silu": functional.silu,
    "gelu": functional.gelu,
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
}
_GPT_OSS, _GPT_OSS_SLOPE, _GPT_OSS_LIMIT = "swigluoai", 1.702, 7.0


def cpu_obstacle(layer: Any, options: Options) -> str | None:
    moe = layer.moe_config
    if moe.moe_parallel_config.use_ep or moe.dp_size > 1:
        return "the experts are spread over ranks"
    if layer.activation.value not in (*_GATES, _GPT_OSS):
        return f"the experts' activation is {layer.activation.value}"
    if layer.quant_method.is_monolithic and _releases.cpu_router() is None:
        return "this release routes tokens inside its kernel"
    if options.exact and _releases.cpu_experts_isa(layer) is None:
        return "only the fused mode has a product for experts of this shape"
    return None


class CpuExperts(FusedMoEMethodBase):
    """Goes in front of vLLM's UnquantizedFusedMoEMethod."""

    def hold(
        self: Any, layer: Any, up: CompressedTensor, down: CompressedTensor, options: Options
    ) -> None:
        self._up, self._down, self._route = up, down, _releases.cpu_router()
        self._isa = _releases.cpu_experts_isa(layer) if options.exact else None
        self.moe_quant_config = self.get_fused_moe_quant_config(layer)

    def process_weights_after_loading(self, layer: Any) -> None:
        """Nothing is repacked. After a reload, vLLM copies the values into the first weights."""

    def maybe_make_prepare_finalize(self, *_: Any, **__: Any) -> None:
        return None

    def apply(
        self: Any,
        layer: Any,
        x: torch.Tensor,
        topk_weights: torch.Tensor,
        topk_ids: torch.Tensor,
        *_: Any,
        **__: Any,
    ) -> torch.Tensor:
        return torch.ops.vllm.hans_npu_cpu_experts(
            *(x, topk_weights, topk_ids, self._up.payload, self._down.payload),
            *(getattr(layer, "w13_bias", None), getattr(layer, "w2_bias", None)),
            *(list(self._down.shape), self._down.codec, self._isa),
            *(layer.activation.value, layer.apply_router_weight_on_input),
        )

    def apply_monolithic(
        self: Any, layer: Any, x: torch.Tensor, router_logits: torch.Tensor, **_: Any
    ) -> torch.Tensor:
        shares, ids = self._route(
            hidden_states=x,
            router_logits=router_logits,
            top_k=layer.top_k,
            use_grouped_topk=layer.use_grouped_topk,
            renormalize=layer.renormalize,
            topk_group=layer.topk_group,
            num_expert_group=layer.num_expert_group,
            custom_routing_function=layer.custom_routing_function,
            scoring_func=layer.scoring_func,
            routed_scaling_factor=layer.routed_scaling_factor,
            e_score_correction_bias=layer.e_score_correction_bias,
        )
        return self.apply(layer, x, shares, ids)


def _experts(
    x: torch.Tensor,
    shares: torch.Tensor,
    ids: torch.Tensor,
    up_stream: torch.Tensor,
    down_stream: torch.Tensor,
    up_bias: torch.Tensor | None,
    down_bias: torch.Tensor | None,
    down_shape: list[int],
    codec: str,
    isa: str | None,
    activation: str,
    weigh_input: bool,
) -> torch.Tensor:
    """One operator, since what it decodes depends on the data. An `isa` asks for vLLM's bits."""
    experts, hidden, inner = down_shape
    up = CompressedTensor(up_stream, (experts, 2 * inner, hidden), x.dtype, codec)
    down = CompressedTensor(down_stream, down_shape, x.dtype, codec)
    if weigh_input:  # Each token then has one expert.
        x = x * shares.to(x.dtype)
    if isa is not None:
        chosen, places = ids.unique(return_inverse=True)
        chosen, out = chosen.long(), torch.empty_like(x)
        weights = [_packed(each[chosen], isa) for each in (up, down)]
        biases = [None if bias is None else bias[chosen] for bias in (up_bias, down_bias)]
        torch.ops._C.cpu_fused_moe(
            out, x, *weights, *biases, shares, places.to(ids.dtype), weigh_input, activation, isa
        )
        return out

    order = ids.flatten().argsort()
    sizes = torch.bincount(ids.flatten(), minlength=experts)
    inside = _activated(grouped_linear(x[order // ids.shape[1]], up, sizes, up_bias), activation)
    results = grouped_linear(inside, down, sizes, down_bias)[order.argsort()]
    results = results.view(*ids.shape, hidden)
    return (results if weigh_input else results * shares.unsqueeze(2)).sum(1).to(x.dtype)


def _packed(weights: torch.Tensor, isa: str) -> torch.Tensor:
    packed = torch.empty_like(weights)
    torch.ops._C.prepack_moe_weight(weights, packed, isa)
    return packed


def _activated(x: torch.Tensor, activation: str) -> torch.Tensor:
    wide = x.float()
    if activation == _GPT_OSS:
        gate = wide[:, ::2].clamp(max=_GPT_OSS_LIMIT)
        value = wide[:, 1::2].clamp(-_GPT_OSS_LIMIT, _GPT_OSS_LIMIT) + 1
        return (gate * torch.sigmoid(gate * _GPT_OSS_SLOPE) * value).to(x.dtype)
    gate, value = wide.chunk(2, 1)
    return (_GATES[activation](gate) * value).to(x.dtype)


direct_register_custom_op(
    "hans_npu_cpu_experts",
    _experts,
    fake_impl=lambda x, *_: torch.empty_like(x),
    dispatch_key="CPU",
)
