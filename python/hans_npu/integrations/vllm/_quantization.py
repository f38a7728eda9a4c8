"""`--quantization hans_npu`, which compresses a plain folder as it loads.

Our loader removes this config before it builds the model, and compresses all that it can. Under
any other loader it stays, and compresses the linear layers once they are loaded.
"""

from typing import Any

import torch
from vllm.model_executor.layers.quantization.base_config import QuantizationConfig

from hans_npu.files.config import QUANT_METHOD
from hans_npu.integrations.vllm import _releases


class HansConfig(QuantizationConfig):
    def __init__(self) -> None:
        if message := _releases.too_old():
            raise RuntimeError(message)
        super().__init__()

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "HansConfig":
        """Only a config parser other than vLLM's own lets a folder's mark come this far."""
        raise RuntimeError(
            _releases.too_old()
            or "the model is compressed, and its config was read by a parser that does not know "
            "that: drop --config-format"
        )

    def get_name(self) -> str:
        return QUANT_METHOD

    def get_supported_act_dtypes(self) -> list[torch.dtype]:
        return [torch.bfloat16, torch.float16, torch.float32]

    @classmethod
    def get_min_capability(cls) -> int:
        return 0

    @staticmethod
    def get_config_filenames() -> list[str]:
        return []

    def get_quant_method(self, layer: torch.nn.Module, prefix: str, **_: Any) -> Any:
        from vllm.config import get_current_vllm_config
        from vllm.model_executor.layers.linear import LinearBase, UnquantizedLinearMethod

        from hans_npu.integrations.vllm._linear import CompressedMethod
        from hans_npu.integrations.vllm._options import on_ascend, options_for

        engine = get_current_vllm_config()
        if on_ascend():
            raise ValueError(
                f"under vllm-ascend, --quantization {QUANT_METHOD} does not work with the load "
                f"format {engine.load_config.load_format!r}: drop one of the two"
            )
        if not isinstance(layer, LinearBase):
            return None
        options = options_for(engine, by_default=True)
        if options is None or prefix.endswith(("conv1d", "kv_b_proj", "gate")):
            return UnquantizedLinearMethod()
        return CompressedMethod(options)
