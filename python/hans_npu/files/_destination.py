"""Where the other form of a file or folder goes, with the same names, links and rights."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from hans_npu.files import _access, _manifest, _output
from hans_npu.files._base import Base
from hans_npu.files._listing import Listing
from hans_npu.files._source import StrPath


class Destination:
    """A file or folder that is being built at `root`, and will then be `target`."""

    def __init__(self, listing: Listing, root: Path, target: Path) -> None:
        self._listing, self.root, self.target = listing, root, target
        self._created: dict[str, str] = {}
        for name in listing.folders:
            (root / name).mkdir()
            self._grant(name, name)

    def create(self, name: str, like: str | None = None) -> Path:
        """`like` is the source's file whose rights it gets, if not the one of that name."""
        self._created[name] = like or name
        return _access.create_private(self._in(self.root, name))

    def finish(self) -> None:
        for name, like in self._created.items():
            self._grant(name, like)
        for name, real in self._listing.links.items():
            if real in self._created:
                link = self.root / name
                link.symlink_to(os.path.relpath(self.root / real, link.parent))

    def _grant(self, name: str, like: str) -> None:
        new, old = self._in(self.root, name), self._in(self.target, name)
        _access.grant(new, old, self._listing.root / like)

    def _in(self, root: Path, name: str) -> Path:
        return root / name if self._listing.is_folder else root


@contextlib.contextmanager
def writing(
    listing: Listing, given: StrPath, force: bool, base: Base | None, *, durable: bool = True
) -> Iterator[Destination]:
    """All that is created appears at once when the block ends well."""

    def require_free() -> None:
        names = _replaceable(listing, target) if listing.is_folder else None
        _output.require_free(target, force, names)

    target = final_path(listing, given)
    _output.require_apart(target, listing.paths())
    _output.require_apart(target, base.paths if base else (), "base")
    target.parent.mkdir(parents=True, exist_ok=True)
    with _output.staged(target) as new:
        require_free()
        destination = Destination(listing, new, target)
        yield destination
        destination.finish()
        if new != target:
            require_free()
        _output.publish(new, target, durable=durable)


def final_path(listing: Listing, given: StrPath) -> Path:
    path = Path(given)
    if not listing.is_folder and (path.is_dir() or os.fspath(given).endswith(os.sep)):
        path /= next(iter(listing.sizes))
    _output.require_no_loop(path)
    if not listing.is_folder:
        return path.absolute()
    path = Path(os.path.realpath(path))
    with contextlib.suppress(FileNotFoundError):  # The working directory may be gone.
        if path in Path.cwd().parents:
            raise FileExistsError(f"{path}: holds the working directory, so it cannot be replaced")
    return path


def _replaceable(listing: Listing, target: Path) -> set[str]:
    """The names that the output has, and those that an earlier one at `target` had."""
    names = {*listing.names(), _manifest.NAME}
    with contextlib.suppress(OSError, ValueError):
        names |= _manifest.read(target, [_manifest.NAME]).digests.keys()
    return names
