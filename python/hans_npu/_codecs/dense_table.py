"""Fits the table with which the dense codec codes a tensor."""

import torch

from hans_npu import _core
from hans_npu._runtime.memory import ordinary, packed, span
from hans_npu.ops._dense_layout import layout_of, words_in


def fit_table(x: torch.Tensor) -> torch.Tensor:
    """Return a table for the dense codec that suits `x` and tensors like it, on `x`'s device.

    Any table is lossless, and a poor one only costs size. On an NPU, the call reads a sample of `x`
    back to the host.
    """
    x = ordinary(x, "x")
    layout, words = layout_of(x.dtype), words_in(x.numel(), x.dtype)
    row_words = words_in(x.shape[-1] if x.dim() else 1, x.dtype)
    source = packed(x)
    if not x.is_cpu:
        unit_words, units = _core.dense_sample(layout, words, row_words)
        unit_bytes = unit_words * layout.word_bytes
        source = source.reshape(-1).view(torch.uint8)
        if units:
            source = source[: len(source) // unit_bytes * unit_bytes].view(-1, unit_bytes)
            source = source.index_select(0, torch.tensor(units, device=x.device))
        source = source.cpu()
    table = torch.empty(_core.DENSE_TABLE_BYTES, dtype=torch.uint8, device="cpu")
    _core.dense_fit(layout, span(source), words, row_words, span(table))
    return table.to(x.device)
