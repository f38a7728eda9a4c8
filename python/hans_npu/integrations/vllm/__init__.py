"""The plugin that vLLM finds by its entry point. See docs/vllm.md."""

import contextlib
import logging

from hans_npu.files.config import QUANT_METHOD
from hans_npu.integrations.vllm import _releases, kv


def register() -> None:
    """Add the compressed loader, the KV connector and the weight transfer backend to vLLM.

    vLLM finds this by its entry point, and calls it in each of its processes, for any model.
    """
    # Not at the top: vLLM imports its plugins before it has finished importing itself.
    from vllm.model_executor.layers.quantization import register_quantization_config

    from hans_npu.integrations.vllm._quantization import HansConfig

    # In a release that is too old, a compressed folder selects this, which says so.
    register_quantization_config(QUANT_METHOD)(HansConfig)
    if _releases.too_old():
        return
    _register_weight_updates()
    kv.register()
    # vLLM would warn of each replacement, to users who have no compressed model too.
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        _extend_parsers_and_loaders()
    finally:
        logging.disable(before)


def _extend_parsers_and_loaders() -> None:
    """Under vLLM's own names, so that a compressed folder needs no flag."""
    from vllm.model_executor.model_loader import DefaultModelLoader, register_model_loader
    from vllm.transformers_utils.config import get_config_parser, register_config_parser

    from hans_npu.integrations.vllm._config import OriginalConfig
    from hans_npu.integrations.vllm._loader import HansLoader, PlainOnly

    for name in ("hf", "mistral"):
        register_config_parser(name)(_in_front(OriginalConfig, type(get_config_parser(name))))
    for name, loader in _releases.load_formats().items():
        if loader is DefaultModelLoader:
            register_model_loader(name)(HansLoader)
        elif loader is not HansLoader and name != "dummy":
            register_model_loader(name)(_in_front(PlainOnly, loader))
    register_model_loader(QUANT_METHOD)(HansLoader)


def _register_weight_updates() -> None:
    from vllm.distributed.weight_transfer import WeightTransferEngineFactory

    with contextlib.suppress(ValueError):  # It is registered already.
        WeightTransferEngineFactory.register_engine(
            QUANT_METHOD, f"{__name__}.updates._engine", "DeltaEngine"
        )


def _in_front(ours: type, theirs: type) -> type:
    return theirs if issubclass(theirs, ours) else type(theirs.__name__, (ours, theirs), {})
