"""Compress, restore or verify a safetensors file or a whole model folder."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from xxhash import xxh3_128_hexdigest

from hans_npu._codecs import codec_named
from hans_npu._core import CorruptDataError
from hans_npu.files import _convert, _manifest, _output, config
from hans_npu.files._checkpoint import Checkpoint
from hans_npu.files._convert import Progress
from hans_npu.files._json import read_text
from hans_npu.files._listing import Listing, list_model
from hans_npu.files._manifest import Manifest
from hans_npu.files._source import Source, StrPath, UnsupportedFileError, located


@dataclass
class FileSummary:
    name: str
    is_weights: bool
    original_bytes: int
    compressed_bytes: int


@dataclass
class Summary:
    output: Path | None = None
    files: list[FileSummary] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # Such as .git.
    unchecked: list[str] = field(default_factory=list)  # Files that no checksum vouches for.


class DamagedFilesError(CorruptDataError):
    """Every file that failed, one message each in `args`."""

    def __str__(self) -> str:
        return "\n".join(self.args)


def compress_path(
    source: StrPath,
    target: StrPath,
    *,
    codec: str = "dense",
    force: bool = False,
    progress: Progress | None = None,
) -> Summary:
    """Write the compressed form of a file or folder, checked against the source, or nothing."""
    codec_named(codec)
    listing = list_model(Path(source))
    for name in sorted(listing.weights):
        with Checkpoint(listing.root / name) as file:
            if file.contents is not None:
                raise UnsupportedFileError(f"{file.path}: is already compressed")
    if listing.is_folder and (taken := next(filter(_manifest.is_manifest, listing.sizes), None)):
        raise UnsupportedFileError(
            f"{listing.root / taken}: marks a compressed folder, and this one is not: remove it"
        )
    manifest = Manifest(
        originals={n: read_text(listing.root / n) for n in sorted(listing.configs())}
    )
    configs = {n: _edited(listing, n, config.marked) for n in manifest.originals}

    output = _final_path(listing, target)
    summary = Summary(output, left_out=listing.left_out)
    with _writing(listing, output, force) as place:
        for name, advance in listing.in_turn(progress):
            path = place(name)
            if name in listing.weights:
                with Checkpoint(listing.root / name) as file:
                    _convert.compress_file(file, path, codec, advance)
                with Checkpoint(path) as file:
                    manifest.digests[name] = _digest(file)
            elif name in configs:
                path.write_bytes(configs[name])
                manifest.digests[name] = xxh3_128_hexdigest(configs[name])
            else:
                with Source(listing.root / name) as other:
                    manifest.digests[name] = _convert.copy_file(other, path, advance)
            sizes = listing.sizes[name], path.stat().st_size
            summary.files.append(FileSummary(name, name in listing.weights, *sizes))
        if listing.is_folder:
            manifest.write(place(""))
            size = place(_manifest.NAME).stat().st_size
            summary.files.append(FileSummary(_manifest.NAME, False, 0, size))
    return summary


def decompress_path(
    source: StrPath,
    target: StrPath,
    *,
    force: bool = False,
    allow_changes: bool = False,
    progress: Progress | None = None,
) -> Summary:
    """Write the original files, byte for byte, or nothing.

    `allow_changes` accepts a folder in which files were edited, replaced or removed on purpose.
    """
    restorer = _Restorer(Path(source), allow_changes)
    if missing := restorer.missing():
        raise DamagedFilesError(*missing)
    restorer.require_compressed()
    restorer.summary.output = _final_path(restorer.listing, target)
    with _writing(restorer.listing, restorer.summary.output, force) as place:
        for name, advance in restorer.listing.in_turn(progress):
            restorer.restore(name, place(name), advance)
    return restorer.summary


def verify_path(source: StrPath, *, progress: Progress | None = None) -> Summary:
    """Do all that `decompress_path` does but write. The error lists every damaged file."""
    restorer = _Restorer(Path(source), allow_changes=False)
    restorer.require_compressed()
    problems = restorer.missing()
    for name, advance in restorer.listing.in_turn(progress):
        try:
            restorer.restore(name, None, advance)
        except (CorruptDataError, UnsupportedFileError) as error:
            problems.append(str(error))
    if problems:
        raise DamagedFilesError(*problems)
    return restorer.summary


class _Restorer:
    def __init__(self, source: Path, allow_changes: bool) -> None:
        self.source, self.allow_changes = source, allow_changes
        self.listing = listing = list_model(source)
        self.manifest = _manifest.read(listing.root, listing.sizes if listing.is_folder else ())
        self.configs = listing.configs()
        self.summary = Summary(left_out=listing.left_out)

    def missing(self) -> list[str]:
        names = () if self.allow_changes else self.manifest.digests.keys() - self.listing.sizes
        return [f"{self.listing.root / name}: is missing" for name in sorted(names)]

    def require_compressed(self) -> None:
        if self.manifest.digests:
            return
        for name in sorted(self.listing.weights):
            with Checkpoint(self.listing.root / name) as file:
                if file.contents is not None:
                    return
        raise UnsupportedFileError(f"{self.source}: is not compressed")

    def restore(self, name: str, path: Path | None, progress: Progress) -> None:
        is_weights = name in self.listing.weights
        if is_weights:
            size = self._restore_weights(name, path, progress)
        elif _manifest.is_manifest(name):
            size = 0
        else:
            size = self._restore_other(name, path, progress)
        self.summary.files.append(FileSummary(name, is_weights, size, self.listing.sizes[name]))

    def _restore_weights(self, name: str, path: Path | None, progress: Progress) -> int:
        with Checkpoint(self.listing.root / name) as file:
            if file.contents is None:
                return self._restore_other(name, path, progress)
            self._is_as_written(name, _digest(file))
            _convert.restore_file(file, path, progress)
            return file.plain.file_bytes

    def _restore_other(self, name: str, path: Path | None, progress: Progress) -> int:
        with Source(self.listing.root / name) as file:
            as_written = self._is_as_written(name, _convert.copy_file(file, path, progress))
        if not as_written:
            self.summary.unchecked.append(name)
        if name not in self.configs:
            return file.size
        if as_written and name in self.manifest.originals:
            original = self.manifest.originals[name].encode(errors="backslashreplace")
        else:
            original = _edited(self.listing, name, config.unmarked)
        if path is not None:
            path.write_bytes(original)
        return len(original)

    def _is_as_written(self, name: str, digest: str) -> bool:
        expected = self.manifest.digests.get(name)
        if expected not in (digest, None) and not self.allow_changes:
            raise CorruptDataError(
                f"{self.listing.root / name}: is not the file that was written there "
                "(if it was changed on purpose, decompress takes --allow-changes)"
            )
        return expected == digest


def _digest(file: Checkpoint) -> str:
    """The header of a compressed file vouches for all the rest of it."""
    return xxh3_128_hexdigest(file.header.raw)


def _edited(listing: Listing, name: str, edit: Callable[[str], str]) -> bytes:
    text = read_text(listing.root / name)
    with located(listing.root / name):
        return edit(text).encode()


def _final_path(listing: Listing, target: StrPath) -> Path:
    path = Path(target)
    if listing.is_folder:
        return path.resolve()
    if path.is_dir() or os.fspath(target).endswith(os.sep):
        path /= next(iter(listing.sizes))
    return path.absolute()


@contextlib.contextmanager
def _writing(listing: Listing, target: Path, force: bool) -> Iterator[Callable[[str], Path]]:
    """Yields where to write each name. They all appear at `target` when the block ends well."""

    def require_free() -> None:
        names = _replaceable(listing, target) if listing.is_folder else None
        _output.require_free(target, force, names)

    def place(name: str) -> Path:
        return new / name if listing.is_folder else new

    _output.require_apart(target, listing.paths())
    target.parent.mkdir(parents=True, exist_ok=True)
    with _output.staged(target) as new:
        require_free()
        for folder in listing.folders:
            place(folder).mkdir()
        yield place
        for name in listing.sizes:
            if place(name).exists():
                shutil.copymode(listing.root / name, place(name))
        require_free()
        _output.publish(new, target, durable=True)


def _replaceable(listing: Listing, target: Path) -> set[str]:
    """The names that the output has, and those that an earlier one at `target` had."""
    names = {*listing.sizes, _manifest.NAME}
    with contextlib.suppress(OSError, ValueError):
        names |= _manifest.read(target, [_manifest.NAME]).digests.keys()
    return names
