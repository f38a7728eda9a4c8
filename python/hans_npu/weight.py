"""A weight that stays compressed inside an unchanged layer. See docs/serving.md."""

from hans_npu._layers.weight import CompressedWeight, Geometry, Usage, rebuild_parameter

__all__ = ["CompressedWeight", "Geometry", "Usage", "rebuild_parameter"]

_parameter = rebuild_parameter  # Its name in the first release's pickles.
