"""An open safetensors file, plain or compressed, that hands out verified bytes."""

import contextlib
import itertools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from hans_npu._codecs import codec_named
from hans_npu._codecs.container import CHUNK_BYTES, Head, head_bound
from hans_npu._core import CorruptDataError
from hans_npu._runtime.errors import WrongBaseError
from hans_npu._runtime.lasting import lasting_empty
from hans_npu._runtime.memory import empty, span
from hans_npu.compressed import CompressedTensor, decode_into, decompress, require_consistent
from hans_npu.files import _format, _header, _json, _small, _windows
from hans_npu.files._buffers import Rows, Scratch, as_tensor, batches
from hans_npu.files._catalogue import SEAL_BYTES
from hans_npu.files._header import Entry, Header
from hans_npu.files._source import Source, StrPath, located

# Read at once: enough to share among threads, and still in the cache for its checksums.
_WINDOW_BYTES = 16 * CHUNK_BYTES
_USUAL_RATIO = 16


class Earlier(NamedTuple):
    """A base's name, and the tensors of it that an entry may be a delta from."""

    name: str
    versions: Callable[[Entry], Iterator[torch.Tensor]]


class Checkpoint(Source):
    is_torch_file = False

    def __init__(self, path: StrPath) -> None:
        super().__init__(path)
        try:
            with located(self.path), _json.collector_paused():
                self.header = self._read_header()
                compressed = _format.is_compressed(self.header)
                self.contents = _format.read(self.header, self) if compressed else None
            if not compressed:
                self.outwait_last_write()
        except BaseException:
            self.close()
            raise
        self.plain = self.contents.plain if self.contents else self.header
        self.base_name = self.contents.base if self.contents else None
        self.earlier: Earlier | None = None  # To be set if there is a base.
        self.is_archive = self.contents is not None and self.contents.is_archive
        self._small = _small.Decoder(self.contents) if self.contents else None
        self._data_at = 0 if self.is_torch_file else len(self.header.raw)

    @property
    def opening(self) -> bytes:
        """What comes before the tensors in the plain file."""
        return b"" if self.is_torch_file or self.is_archive else self.plain.raw

    @property
    def plain_bytes(self) -> int:
        return self.plain.file_bytes - len(self.plain.raw) + len(self.opening)

    def stored(self, entry: Entry) -> Entry:
        return self.contents.stored[entry.name] if self.contents else entry

    def is_delta(self, entry: Entry) -> bool:
        return self.base_name is not None and codec_named(self.codec_of(entry)).needs_base

    def read_tensor(self, entry: Entry, out: torch.Tensor | None = None) -> torch.Tensor:
        if self.contents is None:
            return as_tensor(self._read_plain(entry, 0, entry.nbytes), *entry.as_coded())
        if self.is_delta(entry):
            return self._read_delta(entry, out)
        if out is None and self.base_name is None:  # Only then does the file bound its size.
            dtype, shape = entry.as_coded()
            out = empty(shape, dtype, "cpu")
            if self._decode_in_windows([entry], [span(out)]):
                return out
        compressed = self.read_compressed(entry)
        with self._at(entry):
            return decompress(compressed, out)

    def read_all(self, entries: Sequence[Entry], rows: Rows) -> None:
        """`read_batch` for any number of tensors."""
        scratch, end = Scratch(), 0
        for is_small, group in itertools.groupby(batches(entries), _small.suits):
            alike = list(group)
            at, end = end, end + sum(map(len, alike))
            outs = [] if is_small else rows.part(slice(at, end)).spans()
            if is_small or not self._decode_in_windows(entries[at:end], outs):
                for batch in alike:
                    self.read_batch(batch, rows.part(slice(at, at + len(batch))), scratch)
                    at += len(batch)

    def read_batch(self, entries: Sequence[Entry], rows: Rows, scratch: Scratch) -> None:
        """Fill `rows` with the plain bytes of consecutive tensors."""
        if self._small is None:
            with located(self.path):
                self._read_plain_rows(entries, rows, scratch)
                self.require_unchanged()
            return
        is_small = _small.suits(entries)
        if not is_small and self._decode_in_windows(entries, rows.spans()):
            return
        if self.base_name is None:
            with contextlib.suppress(CorruptDataError):
                stored = self._read_together(entries, scratch)
                if not (is_small and self._small.decode(entries, stored, rows)):
                    self._decode_together(entries, stored, rows.tensors(entries))
                return
        # One at a time, which also names the tensor that is damaged.
        for entry, out in zip(entries, rows.tensors(entries), strict=True):
            self.read_tensor(entry, out)

    def read_compressed(self, entry: Entry) -> CompressedTensor:
        with self._at(entry):
            head = self._read_head(entry)
            payload = lasting_empty(head.payload_bytes)
            self._read_chunks(entry, head, payload.numpy(), 0, head.payload_bytes)
            compressed = CompressedTensor(payload, head.shape, head.dtype, head.codec)
            require_consistent(compressed)
            return compressed

    def codec_of(self, entry: Entry) -> str:
        with self._at(entry):
            return self._read_head(entry).codec

    def read_rows(self, entry: Entry, start: int, stop: int) -> torch.Tensor:
        """Rows of the first dimension, reading and verifying as little else as the file allows."""
        if self.is_delta(entry):
            return self.read_tensor(entry)[start:stop]
        dtype, shape = entry.as_coded()
        row_values = math.prod(shape[1:])
        if self.contents is None:
            row_bytes = row_values * dtype.itemsize
            row = self._read_plain(entry, start * row_bytes, (stop - start) * row_bytes)
            return as_tensor(row, dtype, (stop - start, *shape[1:]))
        with self._at(entry):
            head = self._read_head(entry)
            # Only the pages that are read into take memory.
            row = np.empty(head.payload_bytes, np.uint8)
            compressed = _wrapped(head, row)
            done = 0

            def fetch(begin: int, end: int) -> None:
                nonlocal done
                done = max(done, self._read_chunks(entry, head, row, max(begin, done), end))

            codec_named(head.codec).fetch_rows(compressed, range(start, stop), fetch)
            return compressed[start:stop]

    def _read_header(self) -> Header:
        return _header.read(self)

    def _read_delta(self, entry: Entry, out: torch.Tensor | None) -> torch.Tensor:
        assert self.earlier is not None
        fault = "has no tensor of this name, dtype and size"
        for old in self.earlier.versions(entry):
            # After the base, so that a chain holds one delta at a time.
            delta = self.read_compressed(entry)
            with self._at(entry), contextlib.suppress(WrongBaseError):
                return decompress(delta, out, base=old.cpu())
            fault = "has other values in this tensor"
            del old, delta
        with self._at(entry):
            raise WrongBaseError(
                f"is a delta from {self.base_name}, "
                f"and the base given, {self.earlier.name}, {fault}"
            )

    def _decode_in_windows(self, entries: Sequence[Entry], outs: list[tuple[int, int]]) -> bool:
        """False if one of them is damaged, or is not stored as that needs."""
        if self.contents is None:
            return False
        with contextlib.suppress(CorruptDataError):
            stored = []
            for entry in entries:
                if not _windows.suits(head := self._read_head(entry)):
                    return False
                stored.append(_windows.Stored(head, self._data_at + self.stored(entry).start))
            _windows.decode(self, stored, outs)
            return True
        return False

    def _decode_together(
        self, entries: Sequence[Entry], stored: Rows, outs: Sequence[torch.Tensor]
    ) -> None:
        assert self.contents is not None
        containers = []
        for entry, row in zip(entries, stored.arrays(), strict=True):
            head = _format.parse_head(self.contents, entry, row.data)
            containers.append((head, row[head.size :]))
        compressed = [_wrapped(*container) for container in containers]
        for c in compressed:
            require_consistent(c)

        def verify() -> None:
            for head, payload in containers:
                head.verify(payload.data)

        # The decoders trust no byte, so they wait for the checksums only where damage could
        # cost far more memory than the file has bytes.
        if sum(e.nbytes for e in entries) > _USUAL_RATIO * sum(c.nbytes for c in compressed):
            verify()
            decode_into(compressed, outs)
        else:
            decode_into(compressed, outs, verify)

    def _read_together(self, entries: Sequence[Entry], scratch: Scratch) -> Rows:
        """With one read if they are neighbours, since each may be too small for threads."""
        places = self.contents.stored if self.contents else None
        *_, starts, ends = zip(
            *([places[e.name] for e in entries] if places else entries), strict=True
        )
        first, end, sizes = min(starts), max(ends), list(map(operator.sub, ends, starts))
        if end - first <= sum(sizes) + SEAL_BYTES * len(sizes):
            [room] = scratch.take([end - first])
            self.read_into(room, self._data_at + first)
            return Rows(room, [start - first for start in starts], sizes)
        rows = scratch.rows(sizes)
        for entry, row in zip(entries, rows.arrays(), strict=True):
            self._read_stored(entry, row)
        return rows

    def _read_plain_rows(self, entries: Sequence[Entry], rows: Rows, scratch: Scratch) -> None:
        if len(arrays := rows.joined()) == 1:
            self._read_stored(entries[0], arrays[0])
            return
        for row, stored in zip(arrays, self._read_together(entries, scratch).arrays(), strict=True):
            row[:] = stored

    def _read_plain(self, entry: Entry, at: int, size: int) -> np.ndarray:
        row = np.empty(size, np.uint8)
        with self._at(entry):
            self._read_stored(entry, row, at)
            self.require_unchanged()  # No checksum would tell the old bytes from the new.
        return row

    def _read_head(self, entry: Entry) -> Head:
        assert self.contents is not None
        size = self.stored(entry).nbytes
        row = np.empty(min(size, head_bound(len(entry.shape) or 1, size)), np.uint8)
        self._read_stored(entry, row)
        return _format.parse_head(self.contents, entry, row.data)

    def _read_chunks(
        self, entry: Entry, head: Head, payload: np.ndarray, start: int, end: int
    ) -> int:
        """Read and verify the chunks that hold these bytes, and return where the last ends."""
        if start >= end:
            return end
        end = min(end + -end % CHUNK_BYTES, head.payload_bytes)
        for at in range(start - start % CHUNK_BYTES, end, _WINDOW_BYTES):
            window = payload[at : min(at + _WINDOW_BYTES, end)]
            self._read_stored(entry, window, head.size + at)
            head.verify(window.data, at)
        return end

    def _read_stored(self, entry: Entry, row: np.ndarray, at: int = 0) -> None:
        self.read_into(row, self._data_at + self.stored(entry).start + at)

    def _at(self, entry: Entry) -> contextlib.AbstractContextManager[None]:
        return located(f"{self.path}: tensor {entry.name!r}")


def _wrapped(head: Head, row: np.ndarray) -> CompressedTensor:
    return CompressedTensor(torch.from_numpy(row), head.shape, head.dtype, head.codec)
