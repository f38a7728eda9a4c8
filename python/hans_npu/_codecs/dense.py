"""The dense codec: streams cut to size, many at a time. See docs/dense-format.md."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from hans_npu import _core
from hans_npu._codecs.dense_table import fit_table
from hans_npu._codecs.protocol import Codec, Coded, Fetch, Meanwhile, Room
from hans_npu._codecs.streams import streams_written_by
from hans_npu._runtime.backend import kernels_for
from hans_npu._runtime.memory import is_lazy, packed, span
from hans_npu._runtime.status import checked_status
from hans_npu.ops._dense_layout import layout_of, words_in
from hans_npu.ops._library import mark_written, require_usable
from hans_npu.ops._reader import Reader
from hans_npu.ops.dense import require_table, stream_bound
from hans_npu.ops.dense_linear import READER


class Dense(Codec):
    name = "dense"

    def takes(self, dtype: torch.dtype) -> bool:
        return True

    def encode(
        self,
        tensors: Sequence[torch.Tensor],
        table: torch.Tensor | None = None,
        room: Room = None,
        meanwhile: Meanwhile = None,
    ) -> list[torch.Tensor]:
        """Without a table, each tensor gets one fitted to it."""
        for x in tensors:
            require_usable(x=x, table=table)
        if any(kernels_for(x) for x in tensors):
            if meanwhile:
                meanwhile()
            return [_by_operator(x, fit_table(x) if table is None else table) for x in tensors]
        if table is not None:
            require_table(table)
        tensors = [packed(x) for x in tensors]

        def write(streams: Sequence[np.ndarray]) -> list[int]:
            jobs = [
                (
                    layout_of(x.dtype),
                    span(x),
                    words_in(x.shape[-1] if x.dim() else 1, x.dtype),
                    (0, 0) if table is None else span(table),
                    (stream.ctypes.data, stream.size),
                )
                for x, stream in zip(tensors, streams, strict=True)
            ]
            return _core.dense_encode(jobs, torch.get_num_threads(), meanwhile)

        return streams_written_by(write, [stream_bound(x.numel(), x.dtype) for x in tensors], room)

    def decode(
        self, coded: Sequence[Coded], outs: Sequence[torch.Tensor], meanwhile: Meanwhile = None
    ) -> None:
        jobs = []
        for c, out in zip(coded, outs, strict=True):
            if kernels_for(out) is None and out.is_contiguous() and not is_lazy(out):
                jobs.append((layout_of(out.dtype), span(c.payload), 0, span(out)))
                continue
            with checked_status(c.payload) as status:
                torch.ops.hans.dense_decode.out(c.payload, out=out, status=status)
        _core.dense_decode(jobs, torch.get_num_threads(), meanwhile)
        mark_written(*outs)

    def require_consistent(self, coded: Coded) -> None:
        _extent(coded, 0, 0)

    def decode_rows(
        self, coded: Coded, rows: range, status: torch.Tensor | None = None
    ) -> torch.Tensor:
        row_values = math.prod(coded.shape[1:])
        if len(rows) > 1 and (rows.step - 1) * row_values >= _core.DENSE_BLOCK_WORDS:
            indices = torch.arange(rows.start, rows.stop, rows.step, device="cpu")
            return self.gather(coded, indices.to(coded.payload.device), status)
        shape = (rows[-1] + 1 - rows.start if rows else 0, *coded.shape[1:])
        with checked_status(coded.payload, status) as status:
            decoded = torch.ops.hans.dense_decode(
                coded.payload, shape, coded.dtype, rows.start * row_values, status=status
            )
        return decoded[:: rows.step]

    def gather(
        self, coded: Coded, indices: torch.Tensor, status: torch.Tensor | None = None
    ) -> torch.Tensor:
        with checked_status(coded.payload, status) as status:
            return torch.ops.hans.dense_gather(
                coded.payload, coded.shape, coded.dtype, indices, status=status
            )

    def fetch_rows(self, coded: Coded, rows: range, fetch: Fetch) -> None:
        numel, row_values = math.prod(coded.shape), math.prod(coded.shape[1:])
        # No stream has a longer header, table and index.
        fetch(0, stream_bound(numel, coded.dtype) - numel * coded.dtype.itemsize)
        fetch(*_extent(coded, rows.start * row_values, (rows.stop - rows.start) * row_values))

    def reader(self, coded: Coded) -> Reader | None:
        return READER if coded.dtype in READER.dtypes else None


def _by_operator(x: torch.Tensor, table: torch.Tensor) -> torch.Tensor:
    stream, size = torch.ops.hans.dense_encode(x, table)
    return stream[: int(size)].clone()


def _extent(coded: Coded, first: int, count: int) -> tuple[int, int]:
    """The start and end of the blocks that hold `count` values from `first`.

    Reads only the stream's front, and raises CorruptDataError unless that describes the tensor in
    exactly the stream's bytes.
    """
    words = (words_in(values, coded.dtype) for values in (math.prod(coded.shape), first, count))
    return _core.dense_extent(layout_of(coded.dtype), span(coded.payload), *words)
