"""The load format: vLLM finds the files, and we read them."""

import copy
import time
from collections.abc import Iterator
from typing import Any

import torch
from vllm.model_executor.model_loader.default_loader import DefaultModelLoader

from hans_npu.files import safe_open


class HansLoader(DefaultModelLoader):
    def __init__(self, load_config: Any) -> None:
        as_usual = copy.copy(load_config)
        as_usual.load_format = "auto"
        super().__init__(as_usual)

    def _get_weights_iterator(self, source: Any) -> Iterator[tuple[str, torch.Tensor]]:
        """One verified tensor at a time, decoded on the host, where vLLM cuts out its shards."""
        paths = self._prepare_weights(
            source.model_or_path,
            source.subfolder,
            source.revision,
            source.fall_back_to_pt,
            source.allow_patterns_overrides,
        )[1]
        self.counter_before_loading_weights = time.perf_counter()
        for path in sorted(paths):
            with safe_open(path) as file:
                for name in sorted(file.keys(), key=_layer_by_layer):
                    yield source.prefix + name, file.get_tensor(name)


def _layer_by_layer(name: str) -> tuple[str, bool]:
    """vLLM holds a layer's tensors until it has counted them all, and misses a leading bias."""
    layer, _, attribute = name.rpartition(".")
    return layer, attribute == "bias"
