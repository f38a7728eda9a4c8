"""Which of a model's layers compute from compressed weights, and why the others do not."""

from collections.abc import Iterator
from typing import Any

from torch import nn
from vllm.model_executor.layers.linear import ReplicatedLinear

from hans_npu.integrations.vllm import _releases
from hans_npu.integrations.vllm._cpu_experts import cpu_obstacle
from hans_npu.integrations.vllm._options import Options, on_ascend

# By their exact classes, since a subclass prepares or multiplies its weight in a way of its own.
_EMBEDDING = "UnquantizedEmbeddingMethod"
_MATRIX_METHODS = ("UnquantizedLinearMethod", "AscendUnquantizedLinearMethod", _EMBEDDING)
_EXPERT_METHODS = ("UnquantizedFusedMoEMethod", "AscendUnquantizedFusedMoEMethod")
EXPERT_WEIGHTS = ("w13_weight", "w2_weight")
# Latent and sparse attention fold and fuse these layers and their neighbours, from `.weight`.
_LATENT_ATTENTION = ("kv_b_proj", "wo_a")


def weight_names(layer: nn.Module) -> tuple[str, ...]:
    """Those of a layer whose method we can stand in for."""
    method = _method_of(layer)
    return (
        ("weight",) if method in _MATRIX_METHODS else EXPERT_WEIGHTS * (method in _EXPERT_METHODS)
    )


def layers_of(
    model: nn.Module, engine: Any, options: Options
) -> Iterator[tuple[nn.Module, str | None]]:
    """Each layer that has such a method, with the reason if it must stay plain."""
    latent = {
        layer
        for block in model.modules()
        if any(name in block._modules for name in _LATENT_ATTENTION)
        for layer in block.modules()
    }
    for layer in model.modules():
        if weight_names(layer) == EXPERT_WEIGHTS:
            yield layer, _experts_obstacle(layer, engine, options)
        elif weight_names(layer):
            reason = "latent or sparse attention reads it" if layer in latent else None
            yield layer, reason or _matrix_obstacle(layer, engine)


def _matrix_obstacle(layer: Any, engine: Any) -> str | None:
    if _method_of(layer) == _EMBEDDING:
        model = engine.model_config
        if engine.speculative_config is not None:
            return "a draft model may share it"
        if model.runner_type == "generate" and model.head_dtype != model.dtype:
            return "the output head has a dtype of its own"
        return None
    if isinstance(layer, ReplicatedLinear) or getattr(layer, "precast_fp32_weight", False):
        return "routers and other replicated layers are small, and often read directly"
    wrapper = type(getattr(layer, "custom_op", None)).__name__
    if wrapper not in ("NoneType", *_releases.ASCEND_WRAPPERS_THAT_CALL_THE_METHOD):
        return f"vllm-ascend's {wrapper} reads it"
    return None


def _experts_obstacle(layer: Any, engine: Any, options: Options) -> str | None:
    if engine.lora_config is not None:
        return "LoRA works inside the experts' kernel"
    if engine.parallel_config.enable_eplb:
        return "load balancing moves experts between ranks"
    if not on_ascend():
        return cpu_obstacle(layer, options)
    setting = _releases.ascend_setting_among(_releases.ASCEND_SETTINGS_FOR_PLAIN_EXPERTS)
    return setting and f"vllm-ascend's {setting} reads them"


def _method_of(layer: nn.Module) -> str:
    return type(getattr(layer, "quant_method", None)).__name__
