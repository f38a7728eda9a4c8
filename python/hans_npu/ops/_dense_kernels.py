"""Starts the dense kernels on checked, contiguous tensors."""

import torch

from hans_npu import _core
from hans_npu._runtime.backend import KernelBackend, workspace_for
from hans_npu.ops._dense_layout import Layout


def encode(
    backend: KernelBackend,
    layout: Layout,
    x: torch.Tensor,
    table: torch.Tensor,
    stream: torch.Tensor,
    size: torch.Tensor,
) -> None:
    launch = _core.tile_dense_encode(backend.chip, layout, x.nbytes // layout.word_bytes)
    backend.launch(launch, x, table, stream, size, workspace_for(launch, stream))


def decode(
    backend: KernelBackend,
    layout: Layout,
    stream: torch.Tensor,
    first_word: int,
    out: torch.Tensor,
    status: torch.Tensor | None,
) -> None:
    words = out.nbytes // layout.word_bytes
    launch = _core.tile_dense_decode(backend.chip, layout, stream.nbytes, first_word, words)
    backend.launch(launch, stream, None, out, workspace_for(launch, stream), status)


def gather(
    backend: KernelBackend,
    layout: Layout,
    stream: torch.Tensor,
    rows: int,
    row_words: int,
    indices: torch.Tensor,
    out: torch.Tensor,
    status: torch.Tensor | None,
) -> None:
    launch = _core.tile_dense_gather(
        backend.chip, layout, stream.nbytes, rows, row_words, indices.numel()
    )
    backend.launch(launch, stream, indices, out, workspace_for(launch, stream), status)
