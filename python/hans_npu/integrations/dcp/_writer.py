"""Each rank writes a file under a new name. Only then does the index make them the checkpoint."""

import io
import os
import secrets
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import torch
from torch.distributed.checkpoint import Metadata, SavePlan, SavePlanner, StorageWriter
from torch.distributed.checkpoint.planner import WriteItem
from torch.distributed.checkpoint.storage import WriteResult
from torch.futures import Future
from xxhash import xxh3_64_intdigest

from hans_npu._core import CorruptDataError
from hans_npu.compressed import compress, serialised
from hans_npu.files._output import sync
from hans_npu.integrations.dcp import _index
from hans_npu.integrations.dcp._folder import Folder, finished
from hans_npu.integrations.dcp._index import Entry, Index, Piece

# Bounds the memory of a save and a load, and what a rank reads beyond its own part.
PIECE_BYTES = 8 << 20


class CompressedWriter(Folder, StorageWriter):
    """A `storage_writer` for `dcp.save` and `dcp.async_save` that compresses each rank's shards.

    A checkpoint that is already in the folder stays loadable until the new one is whole. torch
    calls the methods.

    Args:
        path: A folder that all ranks see.
        overwrite: If false, refuse a folder that has a finished checkpoint.
    """

    def __init__(self, path: str | os.PathLike[str], *, overwrite: bool = True) -> None:
        super().__init__(path)
        self.overwrite = overwrite
        self._rank = 0

    def set_up_storage_writer(self, is_coordinator: bool, *args: Any, **kwargs: Any) -> None:
        """Note this rank's number, and refuse `use_collectives=False`."""
        if not kwargs.get("use_collectives", True):
            raise ValueError(
                "CompressedWriter needs use_collectives=True, to know that every rank has finished"
            )
        self._rank = kwargs.get("rank") or 0

    def prepare_local_plan(self, plan: SavePlan) -> SavePlan:
        """Make the folder."""
        if not self.overwrite and _index.is_complete(self.path):
            raise FileExistsError(f"{self.path}: has a checkpoint, and overwrite is False")
        self.path.mkdir(parents=True, exist_ok=True)
        return plan

    def prepare_global_plan(self, plans: list[SavePlan]) -> list[SavePlan]:
        """Accept the ranks' plans as they are."""
        return plans

    def write_data(self, plan: SavePlan, planner: SavePlanner) -> Future[list[WriteResult]]:
        """Compress this rank's items into a new file."""
        path = self.path / f"rank{self._rank}-{secrets.token_hex(8)}.hans"
        with open(path, "xb") as file:
            try:
                results = [_write(file, item, planner.resolve_data(item)) for item in plan.items]
                _sync(file)
            except BaseException:
                path.unlink()
                raise
        return finished(results)

    def finish(self, metadata: Metadata, results: list[list[WriteResult]]) -> None:
        """Write the index, which makes the new files the checkpoint, and remove the old ones."""
        index = _index_of(metadata, results)
        try:
            packed = _index.pack(index)
            _index.parse(packed.partition(b"\n")[2])
        except (CorruptDataError, TypeError) as error:
            raise ValueError(f"the planner's checkpoint could not be loaded: {error}") from None
        files = index.file_sizes()
        self.require_files(files)

        partial = self.path / f"{_index.NAME}.partial"
        with open(partial, "wb") as file:
            file.write(packed)
            _sync(file)
        sync(self.path)
        partial.replace(self.path / _index.NAME)
        sync(self.path)
        for path in self.path.iterdir():
            if _index.DATA_NAME.fullmatch(path.name) and path.name not in files:
                path.unlink(missing_ok=True)


def _write(file: BinaryIO, item: WriteItem, data: torch.Tensor | io.BytesIO) -> WriteResult:
    if isinstance(data, io.BytesIO):
        raw = data.getvalue()
        entry = Entry(torch.uint8, [len(raw)], True, [_append(file, [0], [len(raw)], raw)])
    else:
        assert item.tensor_data is not None
        chunk = item.tensor_data.chunk
        if data.shape != chunk.sizes:
            raise ValueError(f"{item.index.fqn!r} does not have the shape that was planned for it")
        pieces = [
            _append(file, offsets, list(box.shape), *serialised(compress(box)))
            for offsets, box in _boxes(data.detach(), list(chunk.offsets))
        ]
        entry = Entry(data.dtype, list(item.tensor_data.size), False, pieces)
    return WriteResult(item.index, sum(piece.size for piece in entry.pieces), entry)


def _append(
    file: BinaryIO, offsets: Sequence[int], shape: Sequence[int], *parts: bytes | memoryview
) -> Piece:
    start = file.tell()
    file.writelines(parts)
    size, checksum = file.tell() - start, xxh3_64_intdigest(parts[0])
    return Piece(Path(file.name).name, start, size, checksum, offsets, shape)


def _boxes(x: torch.Tensor, origin: list[int]) -> Iterator[tuple[Sequence[int], torch.Tensor]]:
    size = x.numel() * x.element_size()
    if size <= PIECE_BYTES:
        if size:
            yield origin, x
        return
    axis = next(axis for axis, length in enumerate(x.shape) if length > 1)
    length = x.shape[axis]
    step = max(PIECE_BYTES // (size // length), 1)
    for start in range(0, length, step):
        offsets = [*origin[:axis], origin[axis] + start, *origin[axis + 1 :]]
        yield from _boxes(x.narrow(axis, start, min(step, length - start)), offsets)


def _index_of(metadata: Metadata, results: list[list[WriteResult]]) -> Index:
    entries: dict[str, Entry] = {}
    for result in (result for of_a_rank in results for result in of_a_rank):
        part = result.storage_data
        entries.setdefault(result.index.fqn, part._replace(pieces=[])).pieces.extend(part.pieces)
    return Index(entries, metadata.planner_data)


def _sync(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())
