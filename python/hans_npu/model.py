"""`compress_model` and its undo. See docs/serving.md."""

from hans_npu._layers.model import (
    ModelReport,
    Place,
    adopt,
    compress_model,
    decompress_model,
    obstacle,
    usage_in,
)

__all__ = [
    "ModelReport",
    "Place",
    "adopt",
    "compress_model",
    "decompress_model",
    "obstacle",
    "usage_in",
]
