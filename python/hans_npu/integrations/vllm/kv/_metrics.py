"""The ranks' counts, in vLLM's log and among its Prometheus metrics."""

import collections
import dataclasses
from typing import Any

from vllm.distributed.kv_transfer.kv_connector.v1.metrics import (
    KVConnectorPromMetrics,
    KVConnectorStats,
)

from hans_npu.integrations.vllm.kv._counts import MEANINGS


@dataclasses.dataclass
class Stats(KVConnectorStats):
    data: dict[str, int] = dataclasses.field(default_factory=dict)

    def reset(self) -> None:
        self.data = {}

    def aggregate(self, other: "Stats") -> "Stats":
        self.data = dict(collections.Counter(self.data) + collections.Counter(other.data))
        return self

    def reduce(self) -> dict[str, int]:
        return self.data

    def is_empty(self) -> bool:
        return not self.data


class Prometheus(KVConnectorPromMetrics):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._counters = {}
        for name, meaning in MEANINGS.items():
            counter = self._counter_cls(
                name=f"vllm:hans_kv_{name}", documentation=meaning, labelnames=self._labelnames
            )
            for engine, labels in self.per_engine_labelvalues.items():
                self._counters[name, engine] = counter.labels(*labels)

    def observe(self, transfer_stats_data: dict[str, int], engine_idx: int = 0) -> None:
        for name, count in transfer_stats_data.items():
            self._counters[name, engine_idx].inc(count)
