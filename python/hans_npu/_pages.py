"""The parts of a `CompressedCache`, under the names that the first release's pickles hold."""

from hans_npu._layers.pages import PageCoder, PagedTensor

__all__ = ["PageCoder", "PagedTensor"]
