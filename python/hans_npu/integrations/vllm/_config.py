"""The quantization method that a compressed folder's config.json selects."""

from typing import Any

import torch
from vllm.config import get_current_vllm_config
from vllm.model_executor.layers.linear import LinearBase, UnquantizedLinearMethod
from vllm.model_executor.layers.quantization.base_config import QuantizationConfig

from hans_npu.files.config import QUANT_METHOD, require_servable
from hans_npu.integrations.vllm._linear import CompressedLinearMethod
from hans_npu.ops.dense_linear import DTYPES

MODES = ("exact", "fused", "plain")  # The first is the default.


class HansConfig(QuantizationConfig):
    def __init__(self, folder_is_compressed: bool = False) -> None:
        super().__init__()
        self.folder_is_compressed = folder_is_compressed

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "HansConfig":
        require_servable(config)
        return cls(folder_is_compressed=True)

    def get_name(self) -> str:
        return QUANT_METHOD

    def get_supported_act_dtypes(self) -> list[torch.dtype]:
        return list(DTYPES)

    @classmethod
    def get_min_capability(cls) -> int:
        return 0

    @staticmethod
    def get_config_filenames() -> list[str]:
        return []

    def get_quant_method(self, layer: torch.nn.Module, prefix: str) -> Any:
        engine = get_current_vllm_config()
        load_format = engine.load_config.load_format
        if self.folder_is_compressed and load_format not in (QUANT_METHOD, "dummy"):
            raise ValueError(
                f"the model is compressed, which the load format {load_format!r} cannot read: "
                f"pass --load-format {QUANT_METHOD}"
            )
        if not isinstance(layer, LinearBase):
            return None
        # There, since vLLM keys its compiled graphs by it.
        mode = engine.additional_config.get(QUANT_METHOD, MODES[0])
        if mode not in MODES:
            raise ValueError(
                f"{QUANT_METHOD} in the additional config must be one of {', '.join(MODES)}, "
                f"not {mode!r}"
            )
        if mode == "plain" or layer.params_dtype not in DTYPES:
            return UnquantizedLinearMethod()
        return CompressedLinearMethod(exact=mode == "exact")
