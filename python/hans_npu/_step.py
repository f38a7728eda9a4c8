"""The forward hooks and the statuses, under the names that the first release's pickles hold."""

from hans_npu._layers.step import begin_step as _begin
from hans_npu._layers.step import end_step as _end
from hans_npu._runtime.status import Statuses

__all__ = ["Statuses", "_begin", "_end"]
