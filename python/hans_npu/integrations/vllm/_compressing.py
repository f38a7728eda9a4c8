"""One model's way from vLLM's own layers to layers that compute from compressed weights."""

import collections
import contextlib
import gc
from typing import Any

import torch
from torch import nn
from vllm.logger import init_logger

from hans_npu import _core
from hans_npu._layers.weight import CompressedWeight, Usage
from hans_npu.compressed import CompressedTensor
from hans_npu.integrations.vllm import _releases
from hans_npu.integrations.vllm._ascend_experts import AscendExperts
from hans_npu.integrations.vllm._choice import EXPERT_WEIGHTS, layers_of, weight_names
from hans_npu.integrations.vllm._cpu_experts import CpuExperts
from hans_npu.integrations.vllm._linear import CompressedMethod
from hans_npu.integrations.vllm._options import Options, on_ascend
from hans_npu.integrations.vllm._paging import Pager
from hans_npu.ops.dense_linear import DTYPES

_log = init_logger("vllm.hans_npu")  # vLLM shows only the loggers under its own.


class Compressing:
    """Starts before the model is built. `finish` comes between loading and vLLM's preparation."""

    def __init__(self, engine: Any, options: Options) -> None:
        self._engine, self._options = engine, options
        self._pager = Pager(options.codec)
        self._placed: list[tuple[nn.Module, str, CompressedTensor]] = []
        self._paging = contextlib.ExitStack()
        self._paging.enter_context(self._pager)
        hook = nn.modules.module.register_module_parameter_registration_hook(self._registered)
        self._paging.callback(hook.remove)

    def close(self) -> None:
        self._paging.close()
        self._pager.restore()

    def finish(self, model: nn.Module) -> None:
        _releases.tie_equal_embeddings(model, self._engine.model_config)
        self._paging.close()
        reasons = self._replace_layers(model)
        gc.collect()
        self._pager.restore()
        _core.return_free_memory()
        stored = {id(each): each for *_, each in self._placed}.values()
        _log.info(
            "hans_npu holds %d weights of %.1f MiB in %.1f MiB (%s, %s)",
            len(stored),
            sum(each.numel() * each.dtype.itemsize for each in stored) / 2**20,
            sum(each.nbytes for each in stored) / 2**20,
            *self._options,
        )
        for reason, count in collections.Counter(reasons).items():
            _log.info("hans_npu leaves %d layers plain: %s", count, reason)

    def require_intact(self) -> None:
        """A layer computes from the stream that it was given, whatever replaces its weight."""
        for layer, name, stored in self._placed:
            if getattr(getattr(layer, name, None), "stored", None) is not stored:
                raise RuntimeError(
                    f"this model replaces the {name} of a {type(layer).__name__} after loading it, "
                    """so it needs --model-loader-extra-config '{"mode": "plain"}'"""
                )

    def _registered(self, layer: nn.Module, name: str, weight: torch.Tensor) -> None:
        if name in weight_names(layer) and weight.dtype in DTYPES and not weight.is_meta:
            self._pager.adopt(weight)

    def _replace_layers(self, model: nn.Module) -> list[str]:
        """Returns the reason for each layer that stays plain."""
        layers = dict(layers_of(model, self._engine, self._options))
        owners = collections.defaultdict(list)
        for module in model.modules():
            for name, weight in module._parameters.items():
                owners[id(weight)].append((module, name))
        made: dict[int, Any] = {}  # The old weight stays beside the new, so that its id does too.
        for layer in [layer for layer, reason in layers.items() if reason is None]:
            weights: list[Any] = [getattr(layer, name, None) for name in weight_names(layer)]
            layers[layer] = self._obstacle(weights, owners, layers)
            if layers[layer] is None:
                for old in weights:
                    made.setdefault(id(old), (old, self._parameter(old)))
                self._replace(layer, [made[id(old)][1] for old in weights])
        return [reason for reason in layers.values() if reason]

    def _obstacle(self, weights: list[Any], owners: Any, layers: Any) -> str | None:
        for weight in weights:
            if weight is None or self._pager.take(weight) is None:
                return "the model reshapes or replaces the weight, or does not load it"
            # A module with no method of its own may hold it under a second name.
            if any(layers.get(owner, "") is not None for owner, _ in owners[id(weight)]):
                return "a plain layer shares the weight"
        return None

    def _parameter(self, old: torch.Tensor) -> nn.Parameter:
        stored = self._pager.take(old)
        assert stored is not None
        if on_ascend() and not self._engine.model_config.enforce_eager:
            stored = _Pinned(stored.payload, stored.shape, stored.dtype, stored.codec)
        # vllm-ascend holds each expert's matrix transposed.
        usage = Usage(self._options.exact, transposed=on_ascend() and stored.ndim == 3)
        return nn.Parameter(CompressedWeight(stored, usage), requires_grad=False)

    def _replace(self, layer: Any, parameters: list[Any]) -> None:
        names, streams = weight_names(layer), [parameter.stored for parameter in parameters]
        if names == EXPERT_WEIGHTS:
            # In place, since the layer's runner and its shared experts hold the method too.
            method, ours = layer.quant_method, AscendExperts if on_ascend() else CpuExperts
            method.__class__ = type(ours.__name__, (ours, type(method)), {})
            method.hold(layer, *streams, self._options)
        else:
            layer.quant_method = CompressedMethod(self._options, *streams)
            if getattr(layer, "custom_op", None) is not None:
                layer.custom_op.quant_method = layer.quant_method
        for name, parameter in zip(names, parameters, strict=True):
            setattr(layer, name, parameter)
            self._placed.append((layer, name, parameter.stored))


class _Pinned(CompressedTensor):
    """A stream whose address and length a captured graph has recorded."""

    __slots__ = ()

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "payload" and hasattr(self, name):
            raise RuntimeError(
                "a compressed weight cannot be updated under a captured graph: start the engine "
                """with --enforce-eager, or --model-loader-extra-config '{"mode": "plain"}'"""
            )
        super().__setattr__(name, value)
