"""The forward hooks, under the names that pickled models hold."""

from hans_npu._layers.step import _begin, _end

__all__ = ["_begin", "_end"]
