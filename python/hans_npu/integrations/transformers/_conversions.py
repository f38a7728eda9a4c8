"""Steps of our own around those by which transformers merges and splits a checkpoint's tensors."""

import copy
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from transformers.core_model_loading import ConversionOps, WeightConverter


class EachValue(ConversionOps):
    """Calls a function with each value and the name of the conversion's first result.

    It is its own reverse, so that it stays outermost when a conversion is turned round for saving.
    """

    def __init__(self, function: Callable[[Any, str], Any]) -> None:
        self._function = function

    def convert(self, input_dict: Mapping[str, Any], *_: Any, **context: Any) -> dict[str, Any]:
        def apply(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(apply, value))
            return self._function(value, context["full_layer_name"])

        return {key: apply(value) for key, value in input_dict.items()}

    @property
    def reverse_op(self) -> ConversionOps:
        return self

    def __deepcopy__(self, _memo: Any) -> "EachValue":
        return self  # transformers copies a converter for each tensor.


def with_steps(
    conversions: Iterable[Any], first: EachValue | None = None, last: EachValue | None = None
) -> list[Any]:
    """Copies that have these steps of ours, and no others."""
    copies = [copy.copy(conversion) for conversion in conversions]
    for each in copies:
        if isinstance(each, WeightConverter):
            own = [step for step in each.operations if not isinstance(step, EachValue)]
            each.operations = [step for step in (first, *own, last) if step is not None]
    return copies
