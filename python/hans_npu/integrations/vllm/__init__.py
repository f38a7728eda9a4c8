"""The plugin that vLLM finds by its entry point. See docs/serving.md."""

from hans_npu.files.config import QUANT_METHOD


def register() -> None:
    """Add the load format and the quantization method. vLLM calls this in each of its processes."""
    # Not at the top: vLLM imports its plugins before it has finished importing itself.
    from vllm.model_executor.layers.quantization import register_quantization_config
    from vllm.model_executor.model_loader import register_model_loader

    from hans_npu.integrations.vllm._config import HansConfig
    from hans_npu.integrations.vllm._loader import HansLoader

    register_quantization_config(QUANT_METHOD)(HansConfig)
    register_model_loader(QUANT_METHOD)(HansLoader)
