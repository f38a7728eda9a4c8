"""`compress_model` and its undo. See docs/serving.md."""

from hans_npu._layers.model import ModelReport, adopt, compress_model, decompress_model
from hans_npu._layers.places import Place, obstacle, usage_in
from hans_npu._layers.step import begin_step, end_step

__all__ = [
    "ModelReport",
    "Place",
    "adopt",
    "begin_step",
    "compress_model",
    "decompress_model",
    "end_step",
    "obstacle",
    "usage_in",
]
