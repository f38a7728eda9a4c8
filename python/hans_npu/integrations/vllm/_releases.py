"""What differs between the releases of vLLM, and of vllm-ascend. Importing this imports neither."""

import importlib
import importlib.util
import re
from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import Any

import torch

OLDEST = (0, 23)
_FUSED_MOE = "vllm.model_executor.layers.fused_moe"


def too_old() -> str | None:
    """The message for a release that the plugin does not support. A build from git may say 0.1."""
    import vllm

    found = re.match(r"(\d+)\.(\d+)", vllm.__version__)
    if found is None or not (0, 1) < (int(found[1]), int(found[2])) < OLDEST:
        return None
    return (
        f"hans_npu needs vLLM {OLDEST[0]}.{OLDEST[1]} or later, and this is {vllm.__version__}: "
        "upgrade it, or serve the folder that 'hans-npu decompress' writes"
    )


def load_formats() -> dict[str, type]:
    """Later releases add formats, and vLLM has no public list of them."""
    from vllm.model_executor.model_loader import _LOAD_FORMAT_TO_MODEL_LOADER

    return dict(_LOAD_FORMAT_TO_MODEL_LOADER)


def tie_equal_embeddings(model: torch.nn.Module, model_config: Any) -> None:
    """0.23 ties by the config alone. Later releases compare the values, if both are plain."""
    if tying := _optional("vllm.model_executor.model_loader.weight_tying"):
        tying.maybe_retie_word_embeddings(model, model_config)


def model_config_of(engine: Any) -> Any:
    """0.23 gives a weight transfer engine none, and reloading reads only its dtype."""
    if hasattr(engine, "model_config"):
        return engine.model_config
    floats = (x for x in engine.model.parameters() if x.is_floating_point() and x.itemsize > 1)
    return SimpleNamespace(dtype=next(floats).dtype)


def pack_experts_when_reloaded(layer: Any) -> None:
    """On a CPU, 0.32 packs plain experts only while they have no kernel, and so not on a reload."""
    method: Any = getattr(layer, "quant_method", None)
    if type(method).__name__ == "UnquantizedFusedMoEMethod" and layer.w2_weight.is_cpu:
        method.moe_kernel = None


def cpu_router() -> Callable[..., tuple[torch.Tensor, torch.Tensor]] | None:
    """In 0.23 the method for experts routes the tokens itself, and later the layer does."""
    for name in ("cpu_fused_moe", "experts.cpu_moe"):
        if router := getattr(_optional(f"{_FUSED_MOE}.{name}"), "select_experts", None):
            return router
    return None


def cpu_experts_isa(layer: Any) -> str | None:
    """The variant of `cpu_fused_moe` to which vLLM gives these experts as they are, if it does."""
    from vllm import envs
    from vllm.platforms import current_platform

    if isa := getattr(layer.quant_method.experts_cls, "isa", None):
        padded = layer.w2_weight.shape[2] % 32 != 0
        return None if padded or current_platform.is_zen_cpu() else isa
    kernels = _optional(f"{_FUSED_MOE}.cpu_fused_moe")
    if kernels is None or getattr(envs, "VLLM_CPU_SGL_KERNEL", False):
        return None
    grouped, isa = kernels.CPUFusedMOE.check_grouped_gemm(None, layer)
    return isa if grouped else None


# vllm-ascend's wrappers of a linear layer that leave the product to the layer's method. The others
# hand its weight to an operator that also communicates, or move the weight between ranks.
ASCEND_WRAPPERS_THAT_CALL_THE_METHOD = {
    "MLPColumnParallelOp",
    "MLPRowParallelOp",
    "OProjRowParallelOp",
    "SequenceColumnParallelOp",  # 0.23
    "DCPGroupColumnParallelOp",  # 0.35, as are the next two
    "SharedExpertColumnParallelOp",
    "SharedExpertRowParallelOp",
}
# Its settings that work on the memory of any weight.
ASCEND_SETTINGS_FOR_PLAIN_WEIGHTS = (
    "xlite_graph_config.enabled",
    "layer_sharding",  # 0.23, as is the next
    "weight_prefetch_config.enabled",
    "expert_offload_config.enabled",  # 0.35
)
# And those that work on the experts' alone. 0.35 has vLLM's load balancing in place of its own.
ASCEND_SETTINGS_FOR_PLAIN_EXPERTS = ("enable_fused_mc2", "eplb_config.dynamic_eplb")


def ascend_setting_among(paths: tuple[str, ...]) -> str | None:
    """The first that is on. Each release lacks some."""
    from vllm_ascend.ascend_config import get_ascend_config

    for path in paths:
        value = get_ascend_config()
        for name in path.split("."):
            value = getattr(value, name, None)
        if value:
            return path
    return None


def _optional(module: str) -> ModuleType | None:
    return importlib.import_module(module) if importlib.util.find_spec(module) else None
