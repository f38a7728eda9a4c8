"""The flat codec: 12 bits for each bf16 value, to compute from. See docs/flat-format.md."""

from collections.abc import Sequence

import numpy as np
import torch

from hans_npu import _core
from hans_npu._codecs.protocol import Codec, Coded, Fetch, Meanwhile, Room
from hans_npu._codecs.streams import streams_written_by
from hans_npu._runtime.backend import kernels_for
from hans_npu._runtime.memory import is_lazy, packed, span
from hans_npu._runtime.status import checked_status
from hans_npu.ops._flat_matrix import DTYPE, matrix_of, rows_holding
from hans_npu.ops._library import mark_written, require_usable
from hans_npu.ops._reader import Reader
from hans_npu.ops.flat import stream_bound
from hans_npu.ops.flat_linear import READER


class Flat(Codec):
    name = "flat"
    falls_back = True

    def takes(self, dtype: torch.dtype) -> bool:
        return dtype == DTYPE

    def encode(
        self,
        tensors: Sequence[torch.Tensor],
        table: torch.Tensor | None = None,
        room: Room = None,
        meanwhile: Meanwhile = None,
    ) -> list[torch.Tensor]:
        if table is not None:
            raise ValueError("the flat codec takes no table")
        for x in tensors:
            require_usable(x=x)
        if any(kernels_for(x) for x in tensors):
            if meanwhile:
                meanwhile()
            return [_by_operator(x) for x in tensors]
        tensors = [packed(x) for x in tensors]

        def write(streams: Sequence[np.ndarray]) -> list[int]:
            jobs = [
                (span(x), *matrix_of(x.shape), (stream.ctypes.data, stream.size))
                for x, stream in zip(tensors, streams, strict=True)
            ]
            return _core.flat_encode(jobs, torch.get_num_threads(), meanwhile)

        return streams_written_by(write, [stream_bound(x.shape) for x in tensors], room)

    def decode(
        self, coded: Sequence[Coded], outs: Sequence[torch.Tensor], meanwhile: Meanwhile = None
    ) -> None:
        jobs = []
        for c, out in zip(coded, outs, strict=True):
            _require_dtype(c)
            if kernels_for(out) is None and out.is_contiguous() and not is_lazy(out):
                jobs.append((span(c.payload), *matrix_of(c.shape), 0, span(out)))
                continue
            with checked_status(c.payload) as status:
                torch.ops.hans.flat_decode.out(c.payload, c.shape, out=out, status=status)
        _core.flat_decode(jobs, torch.get_num_threads(), meanwhile)
        mark_written(*outs)

    def require_consistent(self, coded: Coded) -> None:
        _require_dtype(coded)
        size = _core.flat_size(span(coded.payload), *matrix_of(coded.shape))
        if size != len(coded.payload):
            raise _core.CorruptDataError(
                f"the flat stream takes {size} bytes, but {len(coded.payload)} are given"
            )

    def decode_rows(
        self, coded: Coded, rows: range, status: torch.Tensor | None = None
    ) -> torch.Tensor:
        _require_dtype(coded)
        if len(rows) > 1 and rows.step > 1:
            indices = torch.arange(rows.start, rows.stop, rows.step, device="cpu")
            return self.gather(coded, indices.to(coded.payload.device), status)
        with checked_status(coded.payload, status) as status:
            return torch.ops.hans.flat_decode(
                coded.payload, coded.shape, rows.start if rows else 0, len(rows), status=status
            )

    def gather(
        self, coded: Coded, indices: torch.Tensor, status: torch.Tensor | None = None
    ) -> torch.Tensor:
        _require_dtype(coded)
        with checked_status(coded.payload, status) as status:
            return torch.ops.hans.flat_gather(coded.payload, coded.shape, indices, status=status)

    def fetch_rows(self, coded: Coded, rows: range, fetch: Fetch) -> None:
        matrix = matrix_of(coded.shape)
        if rows.step > 1 and len(coded.shape) != 2:
            # Rows with gaps are gathered, which for some such shapes decodes them all.
            rows = range(coded.shape[0])
        fetch(0, _core.flat_front_bytes(*matrix))
        self.require_consistent(coded)
        first, count, _ = rows_holding(coded.shape, rows.start, max(rows.stop - rows.start, 0))
        for start, end in _core.flat_extents(span(coded.payload), *matrix, first, count):
            if start < end:
                fetch(start, end)

    def reader(self, coded: Coded) -> Reader | None:
        stacked = coded.dtype == DTYPE and matrix_of(coded.shape)[1] == coded.shape[-1]
        return READER if stacked else None


def _require_dtype(coded: Coded) -> None:
    if coded.dtype != DTYPE:
        raise _core.CorruptDataError(f"a flat stream holds {DTYPE}, not {coded.dtype}")


def _by_operator(x: torch.Tensor) -> torch.Tensor:
    stream, size = torch.ops.hans.flat_encode(x)
    return stream[: int(size)].clone()
