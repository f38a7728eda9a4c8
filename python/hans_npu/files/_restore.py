"""Restore or verify a compressed file or folder."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from hans_npu._core import CorruptDataError
from hans_npu.files import _convert, _json, _manifest, config
from hans_npu.files._base import GivenBase, MissingBaseError, attach, open_base
from hans_npu.files._checkpoint import Checkpoint
from hans_npu.files._destination import writing
from hans_npu.files._listing import Progress, list_model
from hans_npu.files._source import Source, StrPath, UnsupportedFileError, located
from hans_npu.files._summary import DamagedFilesError, FileSummary, Summary

_MOST_MISSING_NAMED = 1000


def decompress_path(
    source: StrPath,
    target: StrPath,
    *,
    force: bool = False,
    allow_changes: bool = False,
    base: GivenBase = None,
    progress: Progress | None = None,
) -> Summary:
    """Restore the original files byte for byte, as `hans-npu decompress` does.

    Args:
        source: A compressed file or folder.
        target: The file or folder to write. It appears whole or not at all.
        force: Replace `target` if it exists.
        allow_changes: Accept a folder in which files were edited, replaced or removed on purpose.
        base: The model that the deltas in `source` were made against.
        progress: Called with the fraction of the work that is done.

    Returns:
        A `Summary` of the files and their sizes.

    Raises:
        CorruptDataError: A file is damaged or missing.
        FileExistsError: `target` exists, or overlaps the source or the base.
        UnsupportedFileError: The source is not compressed, or needs a base that was not given.
        WrongBaseError: `base` is another model.
    """
    return _Restorer(Path(source), base, allow_changes).write(target, force, progress, durable=True)


def verify_path(
    source: StrPath, *, base: GivenBase = None, progress: Progress | None = None
) -> Summary:
    """Check every byte of a compressed file or folder, as `hans-npu verify` does.

    It takes, returns and raises what `decompress_path` does, but writes nothing. Its
    `CorruptDataError` names every damaged or missing file.
    """
    return _Restorer(Path(source), base, allow_changes=False).verify(progress)


@contextlib.contextmanager
def restored(
    source: StrPath,
    *,
    base: GivenBase = None,
    allow_changes: bool = False,
    dir: StrPath | None = None,
) -> Iterator[Path]:
    """Make a plain copy of a compressed file or folder, which lasts for a `with` block.

    Args:
        source: The file or folder. One that is not compressed is given back as it is.
        base: As for `decompress_path`.
        allow_changes: As for `decompress_path`.
        dir: Where to put the copy, if not where `tempfile` would.

    Returns:
        A context manager that gives the copy's path, for any loader to open.
    """
    restorer = _Restorer(Path(source), base, allow_changes)
    if not restorer.is_compressed():
        yield Path(source)
        return
    folder = Path(tempfile.mkdtemp(prefix="hans_npu-", dir=dir)).absolute()
    try:
        # Under its own name, from which some loaders tell its format or its model.
        target = folder / (Path(source).absolute().name.strip(".") or "model")
        restorer.write(target, force=False, progress=None, durable=False)
        yield target
    finally:
        shutil.rmtree(folder, ignore_errors=True)


class _Restorer:
    def __init__(self, source: Path, base: GivenBase, allow_changes: bool) -> None:
        self.source, self.allow_changes = source, allow_changes
        self.listing = listing = list_model(source)
        manifests = list(
            filter(_manifest.is_manifest, listing.names() if listing.is_folder else ())
        )
        self.manifests = set(map(listing.real, manifests))
        self.manifest = manifest = _manifest.read(listing.root, manifests)
        # What the manifest says of each file, under any of its names.
        self.digests: dict[str, set[str]] = {name: set() for name in listing.sizes}
        for name in manifest.digests.keys() & listing.names():
            self.digests[listing.real(name)].add(manifest.digests[name])
        self.originals = {listing.real(name): text for name, text in manifest.originals.items()}
        # A blob of the hub's cache is known by its digest, if its links were copied as files.
        of_weights = {digest for name in listing.weights for digest in self.digests[name]}
        self.weights = listing.weights | {n for n, own in self.digests.items() if own & of_weights}
        self.base = open_base(base)
        self.summary = Summary(left_out=listing.left_out)

    def is_compressed(self) -> bool:
        if self.manifest.digests:
            return True
        for name in sorted(self.weights):
            with Checkpoint(self.listing.root / name) as file:
                if file.contents is not None:
                    return True
        return False

    def write(
        self, target: StrPath, force: bool, progress: Progress | None, *, durable: bool
    ) -> Summary:
        if missing := self._missing():
            raise DamagedFilesError(*missing)
        self._require_compressed()
        with writing(self.listing, target, force, self.base, durable=durable) as destination:
            self.summary.output = destination.target
            for name, advance in self.listing.in_turn(progress):
                path = None if name in self.manifests else destination.create(name)
                self._restore(name, path, advance)
        return self.summary

    def verify(self, progress: Progress | None) -> Summary:
        self._require_compressed()
        problems = self._missing()
        for name, advance in self.listing.in_turn(progress):
            try:
                self._restore(name, None, advance)
            except MissingBaseError:
                raise
            except (CorruptDataError, UnsupportedFileError) as error:
                problems.append(str(error))
        if problems:
            raise DamagedFilesError(*problems)
        return self.summary

    def _missing(self) -> list[str]:
        expected = set() if self.allow_changes else set(self.manifest.digests)
        names = sorted(expected.difference(self.listing.names()))
        problems = [f"{self.listing.root / n}: is missing" for n in names[:_MOST_MISSING_NAMED]]
        if rest := len(names) - len(problems):
            problems.append(f"{self.source}: {rest} more files are missing")
        return problems

    def _require_compressed(self) -> None:
        if not self.is_compressed():
            raise UnsupportedFileError(f"{self.source}: is not compressed")

    def _restore(self, name: str, path: Path | None, progress: Progress) -> None:
        is_weights = name in self.weights
        if is_weights:
            size = self._restore_weights(name, path, progress)
        elif name in self.manifests:
            size = 0
        else:
            size = self._restore_other(name, path, progress)
        self.summary.files.append(FileSummary(name, is_weights, size, self.listing.sizes[name]))

    def _restore_weights(self, name: str, path: Path | None, progress: Progress) -> int:
        with Checkpoint(self.listing.root / name) as file:
            if file.contents is None:
                return self._restore_other(name, path, progress)
            self._is_as_written(name, _convert.header_digest(file))
            attach(self.base, file)
            self.summary.base = self.summary.base or file.base_name
            _convert.restore_file(file, path, progress)
            return file.plain_bytes

    def _restore_other(self, name: str, path: Path | None, progress: Progress) -> int:
        with Source(self.listing.root / name) as file:
            as_written = self._is_as_written(name, _convert.copy_file(file, path, progress))
        if not as_written:
            self.summary.unchecked.append(name)
        if as_written and name in self.originals:
            original = self.originals[name].encode(errors="backslashreplace")
        elif name in self.listing.configs:
            text = _json.read_text(file.path)
            with located(file.path):
                original = config.unmarked(text).encode()
        else:
            return file.size
        if path is not None:
            path.write_bytes(original)
        return len(original)

    def _is_as_written(self, name: str, digest: str) -> bool:
        if self.digests[name] - {digest} and not self.allow_changes:
            raise CorruptDataError(
                f"{self.listing.root / name}: is not the file that was written there "
                "(if it was changed on purpose, decompress takes --allow-changes)"
            )
        return self.digests[name] == {digest}
