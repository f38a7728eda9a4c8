"""The earlier model that a file's deltas are taken from. See docs/checkpoint-deltas.md."""

import itertools
import math
import operator
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from hans_npu._runtime.memory import packed
from hans_npu.compressed import CompressedTensor, decompress
from hans_npu.files._checkpoint import Checkpoint, Earlier
from hans_npu.files._header import Entry
from hans_npu.files._listing import list_model
from hans_npu.files._source import StrPath, UnsupportedFileError

Storable = torch.Tensor | CompressedTensor
OneBase = StrPath | Mapping[str, Storable]
# A base that is itself a delta is followed by its own base, and so on.
GivenBase = OneBase | Sequence[OneBase] | None

_IN_MEMORY = "the tensors that save_file was given as its base"
_MAX_CHAIN = 100


class MissingBaseError(UnsupportedFileError):
    """The file is a delta, and its base was not given."""


@dataclass(frozen=True)
class HubModel:
    """A downloaded base, which a delta names as the hub does."""

    name: str
    path: Path

    def __fspath__(self) -> str:
        return os.fspath(self.path)


class Base:
    """Its files are open only while one is read, since a chain may have thousands."""

    def __init__(self, chain: Sequence[OneBase], needed_by: tuple[str, ...] = ()) -> None:
        given, *rest = chain
        self.paths: list[Path] = []  # All that it and its own bases read.
        self._tensors: Mapping[str, Storable] = {}
        self._entries: dict[str, list[tuple[Checkpoint, Entry]]] = {}
        self._files: list[Checkpoint] = []
        self._lock = threading.Lock()
        if isinstance(given, Mapping):
            self.name, self._tensors, uses_rest = _IN_MEMORY, _checked(given), False
        else:
            path = Path(os.path.abspath(given))
            name = given.name if isinstance(given, HubModel) else str(path)
            self.name = name.encode(errors="replace").decode()
            uses_rest = self._list(path, rest, needed_by)
        if rest and not uses_rest:
            raise UnsupportedFileError(
                f"{self.name}: needs no base of its own, yet another follows it: "
                "give the bases of a chain from the latest to the first"
            )

    def earlier_for(self, path: StrPath) -> Earlier:
        """What offers the earlier versions of the tensors in a file, the likeliest first."""
        ranks = {file: _distance(Path(os.path.abspath(path)), file) for file in self._files}

        def versions(entry: Entry) -> Iterator[torch.Tensor]:
            dtype, shape = entry.as_coded()
            x = self._tensors.get(entry.name)
            if x is not None and _can_fit(x.dtype, x.shape, dtype, shape):
                yield _fitted(decompress(x) if isinstance(x, CompressedTensor) else x, shape)
            for file, old in sorted(self._entries.get(entry.name, ()), key=lambda e: ranks[e[0]]):
                if _can_fit(*old.as_coded(), dtype, shape):
                    yield _fitted(self._read(file, old), shape)

        return Earlier(self.name, versions)

    def _read(self, file: Checkpoint, entry: Entry) -> torch.Tensor:
        with self._lock, file.reopened():
            return file.read_tensor(entry)

    def _list(self, path: Path, rest: Sequence[OneBase], needed_by: tuple[str, ...]) -> bool:
        """Returns whether any of its files needs a base."""
        real = os.path.realpath(path)
        if real in needed_by:
            raise UnsupportedFileError(f"{path}: is named as a base of itself")
        if len(needed_by) == _MAX_CHAIN:
            raise UnsupportedFileError(
                f"{needed_by[0]}: ends a chain of more than {_MAX_CHAIN} deltas: "
                "decompress one of them, and use that as the base"
            )
        listing = list_model(path, with_torch_files=True)
        self.paths += listing.paths()
        own: dict[str, Base] = {}
        for name in sorted(listing.weights):
            with listing.open(name) as file:
                self._files.append(file)
            for entry in file.plain.entries:
                self._entries.setdefault(entry.name, []).append((file, entry))
            if file.base_name is not None:
                key = "" if rest else file.base_name
                if key not in own:
                    own[key] = Base(rest or [_where_it_was(file, path)], (*needed_by, real))
                    self.paths += own[key].paths
                attach(own[key], file)
        return bool(own)


def open_base(given: GivenBase) -> Base | None:
    if given is None:
        return None
    chain: Sequence[Any] = given if isinstance(given, list | tuple) else [given]
    for each in chain:
        if not isinstance(each, str | os.PathLike | Mapping):
            raise TypeError(
                f"a base must be a path or map names to tensors, not be a {type(each).__name__}"
            )
    return Base(chain) if chain else None


def attach(base: Base | None, file: Checkpoint) -> None:
    """Give the file its base, if it needs one."""
    if file.base_name is None:
        return
    if base is None:
        raise _missing(file, "give that with --base, or base=")
    file.earlier = base.earlier_for(file.path)


def _missing(file: Checkpoint, advice: str) -> MissingBaseError:
    return MissingBaseError(f"{file.path}: is a delta from {file.base_name}: {advice}")


def _where_it_was(file: Checkpoint, delta: Path) -> OneBase:
    """The base of a base: where it was, moved along with it, or in the hub's cache."""
    from huggingface_hub.constants import HF_HUB_CACHE

    name = file.base_name or ""
    if os.path.isabs(name):
        places = [Path(name), delta.parent / Path(name).name]
    else:
        model, _, commit = name.partition("@")
        places = [Path(HF_HUB_CACHE, f"models--{model.replace('/', '--')}", "snapshots", commit)]
    for place in places:
        if os.path.exists(place) and not os.path.samefile(place, delta):
            return place
    raise _missing(file, "give that as a further base, after this one")


def _checked(tensors: Mapping[str, Storable]) -> Mapping[str, Storable]:
    for name, x in tensors.items():
        if not isinstance(x, Storable):
            raise TypeError(f"the base's {name!r} must be a tensor, not {type(x).__name__}")
    return tensors


def _distance(path: Path, file: Checkpoint) -> tuple[int, bool, bool, int]:
    """Tensors of one name may lie in several files, as for each part of a pipeline or each rank."""
    other = Path(file.path)
    alike = map(operator.eq, reversed(path.parent.parts), reversed(other.parent.parts))
    folders = sum(itertools.takewhile(bool, alike))
    return -folders, path.name != other.name, path.suffix != other.suffix, len(other.parts)


def _can_fit(
    old_dtype: torch.dtype, old: Sequence[int], dtype: torch.dtype, shape: Sequence[int]
) -> bool:
    """The same values in another shape, or rows cut off or added, as to a vocabulary."""
    has, needs = math.prod(old), math.prod(shape)
    same_rows = len(old) == len(shape) and tuple(old[1:]) == tuple(shape[1:])
    return old_dtype == dtype and (has == needs or (same_rows and 0 < needs <= 2 * has))


def _fitted(old: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    """Its values in order, cut or followed by zeros."""
    old = packed(old, "the base").detach()
    if old.shape == tuple(shape):
        return old
    row, size = old.view(-1).view(torch.uint8), math.prod(shape) * old.itemsize
    if size > len(row):
        row = torch.cat([row, row.new_zeros(size - len(row))])
    return row[:size].view(old.dtype).view(tuple(shape))
