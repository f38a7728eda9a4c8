"""Each rank reads, verifies and decodes the pieces that its own shards meet."""

import dataclasses
import io
import itertools
import logging
import os
import pickle
import zipfile
from typing import Any

import numpy as np
import torch
from torch.distributed.checkpoint import LoadPlan, LoadPlanner, Metadata, ReadItem, StorageReader
from torch.distributed.checkpoint.metadata import (
    BytesStorageMetadata,
    ChunkStorageMetadata,
    TensorProperties,
    TensorStorageMetadata,
)
from torch.distributed.checkpoint.planner import LoadItemType
from torch.futures import Future
from xxhash import xxh3_64_intdigest

from hans_npu._codecs.container import parse_head
from hans_npu._core import CorruptDataError
from hans_npu._runtime.memory import copy_bits
from hans_npu.compressed import CompressedTensor, decompress
from hans_npu.files._source import Source, UnsupportedFileError, located
from hans_npu.integrations.dcp import _index
from hans_npu.integrations.dcp._folder import Folder, finished
from hans_npu.integrations.dcp._index import Entry, Piece


class CompressedReader(Folder, StorageReader):
    """A `storage_reader` for `dcp.load` that reads what `CompressedWriter` wrote.

    The job that loads may have any number of ranks. torch calls the methods.

    Args:
        path: The checkpoint's folder.
        weights_only: As for `torch.load`. It applies to the values that are not tensors.
    """

    def __init__(self, path: str | os.PathLike[str], *, weights_only: bool = True) -> None:
        super().__init__(path)
        self.weights_only = weights_only

    def read_metadata(self) -> Metadata:
        """Read and verify the index."""
        try:
            index, checksum = _index.read(self.path)
        except Exception as error:
            if torch.__version__ < "2.13":  # Its load drops this, and says "metadata is None".
                logging.getLogger(__name__).error("%s", error)
            raise
        described = {name: _described(entry) for name, entry in index.entries.items()}
        return Metadata(described, planner_data=index.paths, storage_data=(index, checksum))

    def set_up_storage_reader(
        self, metadata: Metadata, is_coordinator: bool, *args: Any, **kwargs: Any
    ) -> None:
        """Check, on the coordinator, that every file is there and has its size."""
        index, self._checksum = metadata.storage_data
        self._entries: dict[str, Entry] = index.entries
        self._sizes = index.file_sizes()
        if is_coordinator:  # Before any rank has overwritten a tensor.
            self.require_files(self._sizes)

    def prepare_local_plan(self, plan: LoadPlan) -> LoadPlan:
        """Check that what was saved as a tensor is loaded as one."""
        for item in plan.items:
            name = item.storage_index.fqn
            if self._entries[name].is_object != (item.type == LoadItemType.BYTE_IO):
                raise ValueError(f"{name!r} is a tensor on only one side of the load")
        return dataclasses.replace(plan, storage_data=self._checksum)

    def prepare_global_plan(self, plans: list[LoadPlan]) -> list[LoadPlan]:
        """Check that all ranks found the same checkpoint."""
        if len({plan.storage_data for plan in plans}) > 1:
            raise CorruptDataError(f"{self.path}: the ranks found different checkpoints there")
        return plans

    def read_data(self, plan: LoadPlan, planner: LoadPlanner) -> Future[None]:
        """Read, verify and decode the pieces that this rank needs."""
        pieces = {
            (name, tuple(piece.offsets)): piece
            for name in {item.storage_index.fqn for item in plan.items}
            for piece in self._entries[name].pieces
        }
        reads = []
        for item in plan.items:
            name = item.storage_index.fqn
            if item.type == LoadItemType.BYTE_IO:
                planner.load_bytes(item, self._object(name))
            else:
                reads.append((pieces[name, tuple(item.storage_index.offset or ())], item))
        reads.sort(key=lambda read: (read[0].file, read[0].start))
        for file, group in itertools.groupby(reads, lambda read: read[0].file):
            with self._open(file) as source:
                for piece, item in group:
                    _fill(planner, item, self._piece(source, item.storage_index.fqn, piece))
        return finished(None)

    def _open(self, file: str) -> Source:
        self.require_files({file: self._sizes[file]})
        return Source(self.path / file)

    def _piece(self, source: Source, name: str, piece: Piece) -> CompressedTensor:
        with located(f"{source.path}: {name!r}"):
            row = np.empty(piece.size, np.uint8)
            source.read_into(row, piece.start)
            head = parse_head(row.data, piece.size)
            expected = piece.checksum, self._entries[name].dtype, tuple(piece.shape)
            if (xxh3_64_intdigest(row[: head.size].data), head.dtype, head.shape) != expected:
                raise CorruptDataError("is not the piece that the index names")
            return CompressedTensor.from_bytes(row)

    def _object(self, name: str) -> io.BytesIO:
        (piece,) = self._entries[name].pieces
        with self._open(piece.file) as source, located(f"{source.path}: {name!r}"):
            raw = source.read(piece.start, piece.size)
            if xxh3_64_intdigest(raw) != piece.checksum:
                raise CorruptDataError("does not match its checksum")
            return io.BytesIO(_harmless(raw) if self.weights_only else raw)


def _described(entry: Entry) -> TensorStorageMetadata | BytesStorageMetadata:
    if entry.is_object:
        return BytesStorageMetadata()
    boxes = [ChunkStorageMetadata(torch.Size(p.offsets), torch.Size(p.shape)) for p in entry.pieces]
    return TensorStorageMetadata(TensorProperties(entry.dtype), torch.Size(entry.shape), boxes)


def _fill(planner: LoadPlanner, item: ReadItem, stored: CompressedTensor) -> None:
    target = planner.resolve_tensor(item).detach()
    values = decompress(stored.to(target.device) if target.device.type == "npu" else stored)
    for axis, (start, length) in enumerate(zip(item.storage_offsets, item.lengths, strict=True)):
        values = values.narrow(axis, start, length)
    if values.shape != target.shape:
        raise ValueError(f"{item.dest_index.fqn!r} has no room for {tuple(values.shape)} values")
    if values.dtype == target.dtype:
        copy_bits(target, values)
    else:
        target.copy_(values)
    planner.commit_tensor(item, target)


def _harmless(raw: bytes) -> bytes:
    """torch's planner runs any pickle that it is given. So it gets one that we have made."""
    try:
        with zipfile.ZipFile(io.BytesIO(raw)) as archive:
            if sum(member.file_size for member in archive.infolist()) > len(raw):
                raise zipfile.BadZipFile("it inflates, which torch.save's output never does")
        value = torch.load(io.BytesIO(raw), weights_only=True)
    except (pickle.UnpicklingError, zipfile.BadZipFile) as error:
        raise UnsupportedFileError(
            "is an object that could run code as it loads: allow its class with "
            "torch.serialization.add_safe_globals or, if you trust the checkpoint, pass "
            "weights_only=False to CompressedReader"
        ) from error
    torch.save(value, data := io.BytesIO())
    return data.getvalue()
