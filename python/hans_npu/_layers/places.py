"""Where a model holds its parameters, and which of them are weights that can stay compressed."""

import collections
import fnmatch
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import torch
from torch import nn

from hans_npu._layers.weight import CompressedWeight, Usage
from hans_npu._runtime.ties import identity
from hans_npu.ops.dense_linear import DTYPES

# Layers that multiply as `x @ weight` and have no `is_transposed` to say so. By name, so that
# transformers need not be imported. One that is missing here is only slower.
_TRANSPOSED_LAYERS = {"Conv1D", "Llama4TextExperts", "AriaGroupedExpertsGemm"}


class Place(NamedTuple):
    """Where a model holds a parameter.

    Attributes:
        name: The parameter's full name in the model.
        module: The module that holds it.
        attribute: Its name within that module.
    """

    name: str
    module: nn.Module
    attribute: str

    @property
    def parameter(self) -> torch.Tensor:
        """The parameter that is there now."""
        return getattr(self.module, self.attribute)


def tied_places(model: nn.Module) -> Iterator[list[Place]]:
    """Holds no parameter, so that each can be freed as soon as it is replaced."""
    groups = collections.defaultdict(list)
    for prefix, module in model.named_modules(remove_duplicate=False):
        for name, _ in module.named_parameters(prefix, recurse=False, remove_duplicate=False):
            place = Place(name, module, name.rpartition(".")[2])
            groups[identity(place.parameter)].append(place)
    return iter(groups.values())


def obstacle(place: Place) -> str | None:
    """Return why `compress_model` would leave this parameter whatever its values, or None."""
    module, weight = place.module, place.parameter
    is_layer = isinstance(module, nn.Linear | nn.Embedding) or "Conv1D" in _kinds(module)
    is_matrix = is_layer and place.attribute == "weight"
    if not is_matrix and not _is_experts(place):
        return "not the weight of a Linear, Conv1D or Embedding"
    if type(weight) not in (nn.Parameter, CompressedWeight):
        return f"is a {type(weight).__name__}"
    if weight.layout != torch.strided or weight.dim() not in (2, 3):
        return "not a dense matrix"
    if weight.dtype not in DTYPES:
        return f"is {weight.dtype}"
    if getattr(module, "max_norm", None) is not None:
        return "max_norm rewrites it at every call"
    return None


def usage_in(module: nn.Module, exact: bool, was_trainable: bool, skew: int) -> Usage:
    """Return the `Usage` for a weight of `module`, which decides if it is stored transposed."""
    transposed = getattr(module, "is_transposed", False) or _kinds(module) & _TRANSPOSED_LAYERS
    # Exact mode multiplies in the original layout, and would have to transpose at every call.
    return Usage(exact, bool(transposed) and not exact, was_trainable, skew)


def is_skipped(names: Iterable[str], skip: Collection[str]) -> bool:
    """Whether a pattern matches any of a parameter's names, or a module that holds it."""
    return any(
        fnmatch.fnmatchcase(name, pattern + ending)
        for name in names
        for pattern in ([skip] if isinstance(skip, str) else skip)
        for ending in ("", ".*")
    )


def _is_experts(place: Place) -> bool:
    """A matrix for each expert, in one parameter."""
    module, weight = place.module, place.parameter
    if not hasattr(module, "num_experts") and not any("Expert" in k for k in _kinds(module)):
        return False
    # Some families give their biases a dimension of 1.
    return not nn.parameter.is_lazy(weight) and weight.dim() == 3 and min(weight.shape[1:]) > 1


def _kinds(module: nn.Module) -> set[str]:
    return {kind.__name__ for kind in type(module).__mro__}
