"""`compress_model` and its undo. See docs/serving.md."""

import collections
import fnmatch
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import nn

from hans_npu._layers import step
from hans_npu._layers.skew import copy_skewed, skew_of
from hans_npu._layers.weight import CompressedWeight, Usage
from hans_npu._runtime.ties import identity
from hans_npu.ops.dense_linear import DTYPES


@dataclass
class ModelReport:
    """Every parameter once, a tied one under its first name."""

    compressed: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # With the reason.
    original_bytes: int = 0
    nbytes: int = 0

    @property
    def ratio(self) -> float:
        return self.nbytes / self.original_bytes if self.original_bytes else 1.0

    def __str__(self) -> str:
        lines = [
            f"Compressed {len(self.compressed)} weights. All parameters: "
            f"{self.original_bytes / 1e6:.1f} MB -> {self.nbytes / 1e6:.1f} MB ({self.ratio:.3f})"
        ]
        examples = {reason: name for name, reason in reversed(self.skipped.items())}
        for reason, count in collections.Counter(self.skipped.values()).items():
            lines.append(f"Skipped {count}, such as {examples[reason]}: {reason}")
        return "\n".join(lines)


class Place(NamedTuple):
    """Where a model holds a parameter."""

    name: str
    module: nn.Module
    attribute: str

    @property
    def parameter(self) -> torch.Tensor:
        return getattr(self.module, self.attribute)


def compress_model(
    model: nn.Module, exact: bool = False, *, skip: Collection[str] = ()
) -> ModelReport:
    """Compress and freeze, in place, the weights of Linear, Conv1D and Embedding layers.

    With `exact`, results keep every bit; otherwise products may be summed in another order. A
    second call changes that choice. `skip` holds shell patterns for modules or parameters to leave.
    """
    _require_module(model)
    patterns = [skip] if isinstance(skip, str) else skip
    report = ModelReport()
    for places in _tied_places(model):
        name, size = places[0].name, _nbytes(places[0].parameter)
        reason = "matches skip" if _matches(places, patterns) else _compress(places, exact)
        if reason is None:
            report.compressed.append(name)
        else:
            report.skipped[name] = reason
        kept = places[0].parameter
        report.original_bytes += size
        report.nbytes += kept.stored.nbytes if isinstance(kept, CompressedWeight) else size
    if report.compressed:
        adopt(model)
    return report


def decompress_model(model: nn.Module) -> None:
    """Undo `compress_model`, in place: the same bits, ties and `requires_grad` as before it."""
    _require_module(model)
    for places in _tied_places(model):
        weight = places[0].parameter
        if isinstance(weight, CompressedWeight):
            trainable = weight.requires_grad or weight.usage.was_trainable
            _replace(places, nn.Parameter(weight.decoded(), trainable))
    for module in model.modules():
        step.unwatch(module)


def usage_in(module: nn.Module, exact: bool, was_trainable: bool, skew: int) -> Usage:
    # Only the original layout gives the original bits.
    return Usage(exact, _is_conv1d(module) and not exact, was_trainable, skew)


def obstacle(place: Place) -> str | None:
    """Why this parameter is not one to compress, whatever its values."""
    module, weight = place.module, place.parameter
    is_layer = isinstance(module, nn.Linear | nn.Embedding) or _is_conv1d(module)
    if not is_layer or place.attribute != "weight":
        return "not the weight of a Linear, Conv1D or Embedding"
    if type(weight) not in (nn.Parameter, CompressedWeight):
        return f"is a {type(weight).__name__}"
    if weight.layout != torch.strided or weight.dim() != 2:
        return "not a dense matrix"
    if weight.dtype not in DTYPES:
        return f"is {weight.dtype}"
    if getattr(module, "max_norm", None) is not None:
        return "max_norm rewrites it at every call"
    return None


def adopt(model: nn.Module) -> None:
    """Finish a model that has compressed weights."""
    # The children too, since wrappers such as PEFT's call the model's `forward` past its hooks.
    for module in (model, *model.children()):
        if next(module.children(), None) is not None:
            step.watch(module)
    # One small tensor in a mapped checkpoint would keep all the pages that were read resident.
    for places in _tied_places(model):
        kept = places[0].parameter
        if _is_ordinary(kept) and kept.is_cpu and not kept.untyped_storage().resizable():
            copy = copy_skewed(kept, skew_of(kept))
            for place in places:
                place.parameter.data = copy


def _compress(places: list[Place], exact: bool) -> str | None:
    """Returns the reason if it leaves the parameter as it is."""
    layer = next((place for place in places if obstacle(place) is None), None)
    if layer is None:
        return obstacle(places[0])
    old = layer.parameter
    if old.device.type not in ("cpu", "npu"):
        return f"is on {old.device.type}"
    if exact and not old.is_contiguous():
        return "not contiguous, and a decoded copy would give other bits"
    before = old.usage if isinstance(old, CompressedWeight) else Usage(skew=skew_of(old))
    trainable = before.was_trainable or old.requires_grad
    new = CompressedWeight.of(old, usage_in(layer.module, exact, trainable, before.skew))
    if new.stored.nbytes >= old.nbytes and not isinstance(old, CompressedWeight):
        return "would not shrink"
    _replace(places, nn.Parameter(new, requires_grad=False))
    return None


def _replace(places: list[Place], parameter: nn.Parameter) -> None:
    # transformers initialises again a weight that lacks this mark.
    if getattr(places[0].parameter, "_is_hf_initialized", False):
        parameter._is_hf_initialized = True  # type: ignore[attr-defined]
    for place in places:
        setattr(place.module, place.attribute, parameter)


def _tied_places(model: nn.Module) -> Iterator[list[Place]]:
    """Holds no parameter, so that each can be freed as soon as it is replaced."""
    groups = collections.defaultdict(list)
    for prefix, module in model.named_modules(remove_duplicate=False):
        for name, _ in module.named_parameters(prefix, recurse=False, remove_duplicate=False):
            place = Place(name, module, name.rpartition(".")[2])
            groups[identity(place.parameter)].append(place)
    return iter(groups.values())


def _is_ordinary(x: torch.Tensor) -> bool:
    return type(x) is nn.Parameter and x.layout == torch.strided


def _nbytes(x: torch.Tensor) -> int:
    return 0 if nn.parameter.is_lazy(x) else x.numel() * x.element_size()


def _matches(places: list[Place], patterns: Collection[str]) -> bool:
    return any(
        fnmatch.fnmatchcase(place.name, pattern + ending)
        for place in places
        for pattern in patterns
        for ending in ("", ".*")
    )


def _is_conv1d(module: nn.Module) -> bool:
    """GPT-2's transposed Linear, by name so that transformers need not be imported."""
    return any(kind.__name__ == "Conv1D" for kind in type(module).__mro__)


def _require_module(model: object) -> None:
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
