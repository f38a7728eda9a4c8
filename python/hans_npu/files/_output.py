"""Output that appears whole or not at all."""

import contextlib
import errno
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from xxhash import xxh32_hexdigest

from hans_npu.files._lock import locked_folder, wait_for

# In the work folder: the output as it is built, the same once it is certain to take its place, and
# what it replaces.
_NEW, _READY, _OLD = "new", "ready", "old"


@contextlib.contextmanager
def staged(target: Path) -> Iterator[Path]:
    """A path to build `target` at, for `publish`. What is left there at the end is removed.

    It lies in a hidden folder, whose name is the same on every run so that the next one clears up
    after a kill. Two writers of one target take turns.
    """
    work = _work_folder(target)
    try:
        if _is_empty_file(target) and not _can_replace(target):
            yield from _in_place(target)
            return
        with locked_folder(work):
            try:
                _clear(work, target)
                yield work / _NEW
            finally:
                _clear(work, target)
    except OSError as error:
        # A failed write names no file, and the hidden folder means nothing to the caller.
        if error.errno and (error.filename is None or str(error.filename).startswith(str(work))):
            raise OSError(error.errno, error.strerror, str(target)) from None
        raise


def publish(new: Path, target: Path, *, durable: bool) -> None:
    """Replace `target`. With `durable`, the result also outlasts a loss of power."""
    if durable:
        for path in (*new.rglob("*"), new):
            if not path.is_symlink():
                sync(path)
    if new == target:
        return
    work = new.parent
    if work.parent == target:
        (work / _OLD).mkdir()
        _move_contents(target, work / _OLD, but=work)
        _move_contents(new.rename(work / _READY), target)
    else:
        if new.is_dir() and target.is_dir():
            target.rename(work / _OLD)
        new.replace(target)
    if durable:
        with contextlib.suppress(PermissionError):  # A folder that can be written but not read.
            sync(work.parent)


def require_no_loop(target: Path) -> None:
    try:
        target.stat()
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise FileExistsError(f"{target}: leads into a loop of links") from None


def require_apart(target: Path, sources: Iterable[Path], role: str = "source") -> None:
    """Refuse a target that is, holds or lies inside any source, by whatever links."""
    real_target = Path(os.path.realpath(target))
    for source in sources:
        real = Path(os.path.realpath(source))
        if real_target.is_relative_to(real) or real.is_relative_to(real_target):
            raise FileExistsError(
                f"{target}: overlaps the {role} {source}, which is never written to"
            )


def require_free(target: Path, force: bool, names: set[str] | None = None) -> None:
    """`names` are the files that an output folder may replace. An output file has none."""
    if not os.path.lexists(target):
        return
    if names is None:
        if not (target.is_file() or target.is_symlink()):
            raise FileExistsError(f"{target}: exists, and is not a file")
        if not (force or _is_empty_file(target)):
            raise FileExistsError(f"{target}: already exists; --force replaces it")
        return
    if not target.is_dir():
        raise FileExistsError(f"{target}: exists, and is not a folder")
    work = _work_folder(target)
    for path in target.rglob("*"):
        if path.is_relative_to(work) or _is_lost_and_found(path):
            continue
        if not force:
            raise FileExistsError(f"{target}: already exists; --force replaces it")
        name = path.relative_to(target).as_posix()
        if name not in names and (path.is_symlink() or not path.is_dir()):
            raise FileExistsError(
                f"{target}: holds {name!r}, which is no part of this model and would be lost: "
                "name another folder, or remove this one yourself"
            )


def _work_folder(target: Path) -> Path:
    """Beside the target, or inside a folder that must stay where it is."""
    name = f".{target.name[:40]}.{xxh32_hexdigest(os.fsencode(target.name))}.partial"
    beside, inside = target.parent / name, target / name
    if target.is_dir() and (inside.exists() or not _can_replace(target)):
        return inside
    return beside


def _can_replace(target: Path) -> bool:
    if not os.access(target.parent, os.W_OK, effective_ids=True) or target.is_mount():
        return False
    if not target.is_dir():
        return True
    with contextlib.suppress(OSError):  # The working directory may be out of reach.
        if target.samefile(os.curdir):
            return False
    return target.stat().st_uid == os.geteuid() and os.access(target, os.W_OK, effective_ids=True)


def _is_empty_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink() and path.stat().st_size == 0


def _is_lost_and_found(path: Path) -> bool:
    """A new ext4 volume is not quite empty."""
    return path.name == "lost+found" and path.parent.is_mount()


def _in_place(target: Path) -> Iterator[Path]:
    """An empty file has nothing to lose, and a reader refuses one that is not finished."""
    with target.open("r+b") as file:
        wait_for(file.fileno())
        if not _is_empty_file(target):
            raise FileExistsError(f"{target}: another writer has filled it")
        try:
            yield target
        except BaseException:
            file.truncate(0)
            raise


def _clear(work: Path, target: Path) -> None:
    """Finish or undo a `publish` that was stopped, and remove the rest."""
    new, ready, old = work / _NEW, work / _READY, work / _OLD
    if work.parent != target:
        if new.exists() and old.exists() and not os.path.lexists(target):
            old.rename(target)
    elif ready.exists():
        _move_contents(ready, target)
    elif old.exists():
        _move_contents(old, target)
    for path in (new, old, ready):
        if path.is_dir():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)


def _move_contents(source: Path, to: Path, but: Path | None = None) -> None:
    # Configs and indexes last, since a loader that finds them takes the model to be there.
    for path in sorted(source.iterdir(), key=lambda path: path.suffix == ".json"):
        if path != but and not _is_lost_and_found(path):
            path.rename(to / path.name)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
