"""vLLM's WeightTransferEngine. One call fetches a whole update, checks it, and only then writes."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import distributed as dist
from vllm.distributed import get_pp_group, get_tp_group
from vllm.distributed.weight_transfer import base

from hans_npu.distributed import _manifest
from hans_npu.integrations.vllm import _releases
from hans_npu.integrations.vllm.updates import _fetch
from hans_npu.integrations.vllm.updates._targets import Targets, restore
from hans_npu.integrations.vllm.updates._wire import Offer

_logger = logging.getLogger(__name__)
# What a model is stopped at. A captured graph skips the first, but not the second.
_ENTRIES = ("forward", "compute_logits")


@dataclass
class InitInfo(base.WeightTransferInitInfo):
    """Each update says where its trainer is, so a server that has just started needs no telling."""


@dataclass
class UpdateInfo(base.WeightTransferUpdateInfo):
    host: str
    port: int
    token: str
    timeout: float


class DeltaEngine(base.WeightTransferEngine):
    init_info_cls = InitInfo
    update_info_cls = UpdateInfo
    supports_draft_weight_update = False

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._model_config = _releases.model_config_of(self)
        self._prepared: tuple[bytes, Targets] | None = None
        self._replaced: dict[str, Any] | None = None

    def init_transfer_engine(self, init_info: InitInfo) -> None:
        pass

    def start_weight_update(self) -> None:
        pass

    def receive_weights(self, update_info: UpdateInfo, load_weights: Any = None) -> None:
        if load_weights is not None:  # 0.23 has taken the layers apart, to reload them all.
            restore(self.model, self._model_config)
        offer = Offer(*(getattr(update_info, field) for field in Offer._fields))
        fault = self._update(offer)
        try:
            _fetch.report(offer, fault)
        except OSError as error:
            # vLLM stops reading its workers' answers at the first error, and is then out of step.
            if self.parallel_config.world_size == 1:
                raise ConnectionError(fault or "the update succeeded, unreported") from error
            _logger.exception("the trainer was not told how the weight update ended")

    def _update(self, offer: Offer) -> str:
        """Why it failed, on any of the workers that share the model. Empty if it did not."""
        writes = []

        def fetch() -> None:
            targets = self._targets_for(_fetch.layout(offer))
            writes.extend([_fetch.update(offer, targets.cuts, targets.held), targets.settle])

        if cause := _together([fetch]):
            return f"the update failed, and the server keeps the weights that it had. {cause}"
        self._stop_model()
        if cause := _together(writes):
            return f"the update failed, and the model will not run until one succeeds. {cause}"
        self._start_model()
        return ""

    def finish_weight_update(self) -> None:
        pass

    def shutdown(self) -> None:
        self._prepared = None

    @staticmethod
    def trainer_send_weights(iterator: Iterator[tuple[str, torch.Tensor]], sender: Any) -> None:
        """For 0.23, whose second argument is here a WeightSender."""
        sender.send(iterator)

    def _targets_for(self, layout: bytes) -> Targets:
        if self._prepared is None or self._prepared[0] != layout:
            _require_uncompiled_packing(self.model)
            checkpoint = {
                entry.name: torch.empty(entry.shape, dtype=entry.dtype, device="meta")
                for entry in _manifest.parse(memoryview(layout)).entries
            }
            self._prepared = layout, Targets(self.model, self._model_config, checkpoint)
        return self._prepared[1]

    def _stop_model(self) -> None:
        def refuse(*_: Any, **__: Any) -> None:
            raise RuntimeError(
                "a weight update failed half way, and left a mixture of two versions"
            )

        if self._replaced is None:
            own = self.model.__dict__
            self._replaced = {name: own[name] for name in _ENTRIES if name in own}
            own.update(dict.fromkeys(_ENTRIES, refuse))

    def _start_model(self) -> None:
        for name in _ENTRIES:
            del self.model.__dict__[name]
        self.model.__dict__.update(self._replaced or {})
        self._replaced = None


def _together(steps: Sequence[Callable[[], None]]) -> str:
    """Every worker takes its steps, and learns the first error that any has had."""
    causes = []
    try:
        for step in steps:
            step()
    except Exception as error:
        _logger.exception("the weight update failed")
        causes.append(f"{type(error).__name__}: {error}")
    for group in (get_tp_group(), get_pp_group()):
        if group.world_size > 1:
            gathered: list[Any] = [None] * group.world_size
            dist.all_gather_object(gathered, causes, group.cpu_group)
            causes = [cause for each in gathered for cause in each]
    return causes[0] if causes else ""


def _require_uncompiled_packing(model: torch.nn.Module) -> None:
    packs = any(hasattr(layer, "cpu_linear") for layer in model.modules())
    if packs and not all(getattr(layer, "do_not_compile", True) for layer in model.modules()):
        raise ValueError(
            "on a CPU, vLLM packs weights into objects that a compiled model may go on using: "
            "start it with --enforce-eager"
        )
