"""What the connector must know of an engine: its model, its cache, and when its weights change."""

import functools
import importlib.metadata
import inspect
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import vllm
from huggingface_hub import snapshot_download
from vllm import envs
from vllm.v1 import kv_cache_interface as specs

from hans_npu.files.config import QUANT_METHOD
from hans_npu.integrations.vllm.kv import _keys
from hans_npu.integrations.vllm.kv._caches import Caches

_log = logging.getLogger("vllm.hans_npu")
# Subclasses keep blocks that depend on more than the tokens before them, or only some blocks.
_FULL_ATTENTION = ("FullAttentionSpec", "MLAAttentionSpec", "AscendMLAAttentionSpec")
# These draft tokens with no KV cache of their own.
_CACHELESS_DRAFTS = ("ngram", "ngram_gpu", "suffix", "medusa")
_LOAD_FORMATS_OF_A_FOLDER = ("auto", "hf", "safetensors", "pt", "mistral", QUANT_METHOD)
_MULTIMODAL_SETTINGS = ("mm_processor_kwargs", "media_io_kwargs", "video_pruning_rate")
_WORKER_METHODS_THAT_WRITE_WEIGHTS = (
    *("start_weight_update", "update_weights", "finish_weight_update"),
    *("reload_weights", "reset_weights", "load_model", "apply_model"),
)


def layer_specs(cache_config: Any) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for group in cache_config.kv_cache_groups:
        if isinstance(group.kv_cache_spec, specs.UniformTypeKVCacheSpecs):
            found |= group.kv_cache_spec.kv_cache_specs
        else:
            found |= dict.fromkeys(group.layer_names, group.kv_cache_spec)
    return found


def require_supported(config: Any, cache_config: Any) -> None:
    if obstacle := _obstacle(config, cache_config):
        raise ValueError(f"HansConnector cannot serve {obstacle}: start vLLM without the connector")


def _obstacle(config: Any, cache_config: Any) -> str | None:
    for name, spec in layer_specs(cache_config).items():
        if type(spec).__name__ not in _FULL_ATTENTION:
            return f"sliding-window or hybrid models, and {name} has a {type(spec).__name__}"
        if spec.sliding_window or spec.attention_chunk_size:
            return f"sliding-window or hybrid models, and {name} attends to a window"
    parallel, drafts = config.parallel_config, config.speculative_config
    if len(cache_config.kv_cache_groups) != 1:
        return "a model whose KV cache is not one group of layers"
    if config.model_config.runner_type != "generate":
        return "a model that does not generate"
    if parallel.decode_context_parallel_size * parallel.prefill_context_parallel_size > 1:
        return "context parallelism"
    if drafts is not None and drafts.method not in _CACHELESS_DRAFTS:
        return f"speculative decoding with {drafts.method}, whose blocks depend on later tokens"
    if getattr(config.cache_config, "calculate_kv_scales", False):
        return "KV scales that are calculated at run time"
    return None


def model_identity(config: Any, shared: bool) -> str:
    """Equal for two engines only if they compute the same blocks, given the same layouts."""
    weights = _weights_identity(config) if shared else None
    if shared and weights is None:
        _log.warning(
            "HansConnector cannot tell which weights this engine loaded, so no other engine will "
            "find its blocks. They must be in a local folder or the hub's cache, and not change "
            "once the engine has started."
        )
    model = config.model_config
    settings = {k: v for k, v in model.hf_config.to_dict().items() if k != "_name_or_path"}
    return _keys.digest(
        *(weights or _keys.unshared(), repr(settings), vllm.__version__),
        *(model.dtype, model.quantization, model.max_model_len, model.model_impl),
        *(getattr(model.multimodal_config, name, None) for name in _MULTIMODAL_SETTINGS),
        *(
            config.cache_config.cache_dtype,
            config.additional_config,
            config.load_config.model_loader_extra_config,
        ),
        *(config.parallel_config.tensor_parallel_size, config.parallel_config.world_size),
    ).hex()


def _weights_identity(config: Any) -> str | None:
    model, loading = config.model_config, config.load_config
    if loading.load_format not in _LOAD_FORMATS_OF_A_FOLDER or model.model_weights:
        return None
    folder = Path(model.model)
    try:
        if not folder.is_dir():
            if envs.VLLM_USE_MODELSCOPE:
                return None
            where = {"revision": model.revision, "cache_dir": loading.download_dir}
            folder = Path(snapshot_download(model.model, local_files_only=True, **where))
            # A snapshot is named for its commit. A branch may have moved since the engine read it.
            read = getattr(model.hf_config, "_commit_hash", None) or folder.name
            return f"{model.model} at {read}" if read == folder.name else None
        signature = _keys.signature_of(folder)
        return _keys.contents_of(folder, signature) if _keys.predates_engine(signature) else None
    except (OSError, ValueError):
        return None


def layout_identity(config: Any, caches: Caches) -> str:
    """A backend may pack a block in an order that its shape does not show."""
    layers = config.compilation_config.static_forward_context.values()
    backends = {repr(layer.get_attn_backend()) for layer in layers if hasattr(layer, "kv_cache")}
    if caches.device.type == "cpu":
        hardware = [torch.backends.cpu.get_cpu_capability(), torch.cpu._is_amx_tile_supported()]
    else:
        name = torch.get_device_module(caches.device).get_device_name(caches.device)
        hardware = [name, importlib.metadata.version("vllm_ascend")]
    return _keys.digest(caches.layout, sorted(backends), hardware).hex()


def watch_weights(changed: Callable[[], None]) -> None:
    """vLLM tells a connector nothing of its weights, so this wraps the calls that write them."""
    from vllm.v1.worker.worker_base import WorkerBase

    callers = (frame.frame.f_locals.get("self") for frame in inspect.stack(0))
    worker = next((caller for caller in callers if isinstance(caller, WorkerBase)), None)
    if worker is None:
        raise RuntimeError("HansConnector does not know this vLLM: it cannot watch the weights")

    def watched(method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def call(*args: Any, **kwargs: Any) -> Any:
            changed()
            return method(*args, **kwargs)

        return call

    places = [(worker, name) for name in _WORKER_METHODS_THAT_WRITE_WEIGHTS]
    for owner, name in (*places, (worker.get_model(), "load_weights")):
        if hasattr(owner, name):
            setattr(owner, name, watched(getattr(owner, name)))
