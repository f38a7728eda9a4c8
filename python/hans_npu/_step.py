"""The forward hooks, under the names that the first release's pickles hold."""

from hans_npu._layers.step import begin_step as _begin
from hans_npu._layers.step import end_step as _end

__all__ = ["_begin", "_end"]
