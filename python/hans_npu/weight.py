"""A weight that stays compressed inside an unchanged layer. See docs/serving.md."""

from hans_npu._layers.weight import CompressedWeight, Geometry, Usage, _parameter

__all__ = ["CompressedWeight", "Geometry", "Usage", "_parameter"]
