"""Output that appears whole or not at all."""

import contextlib
import errno
import fcntl
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from xxhash import xxh32_hexdigest

# File systems that have no locks, such as Lustre mounted without them.
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@contextlib.contextmanager
def staged(target: Path) -> Iterator[Path]:
    """A path to build `target` at, for `publish`. What is left there at the end is removed.

    It lies in a hidden folder beside the target, whose name is the same on every run so that the
    next one clears up after a kill. Two writers of one target take turns.
    """
    work = target.with_name(
        f".{target.name[:40]}.{xxh32_hexdigest(os.fsencode(target.name))}.partial"
    )
    try:
        with _locked(work):
            try:
                _clear(work)
                yield work / "new"
            finally:
                _clear(work)
    except OSError as error:
        # A failed write names no file, and the hidden folder means nothing to the caller.
        if error.errno and (error.filename is None or str(error.filename).startswith(str(work))):
            raise OSError(error.errno, error.strerror, str(target)) from None
        raise


def publish(new: Path, target: Path, *, durable: bool) -> None:
    """Replace `target`. With `durable`, the result also outlasts a loss of power."""
    if durable:
        for path in (*new.rglob("*"), new):
            _sync(path)
    old = new.with_name("old")
    if new.is_dir() and target.is_dir():
        target.rename(old)
    try:
        new.replace(target)
    finally:
        if old.exists() and not target.exists():
            old.rename(target)
    if durable:
        _sync(target.parent)


def require_apart(target: Path, sources: Iterable[Path]) -> None:
    """Refuse a target that is, holds or lies inside any source, by whatever links."""
    real_target = Path(os.path.realpath(target))
    for source in sources:
        real = Path(os.path.realpath(source))
        if real_target.is_relative_to(real) or real.is_relative_to(real_target):
            raise FileExistsError(
                f"{target}: overlaps the source {source}, which is never written to"
            )


def require_free(target: Path, force: bool, names: set[str] | None = None) -> None:
    """`names` are the files that an output folder may replace. An output file has none."""
    if not os.path.lexists(target):
        return
    if names is None and not (target.is_file() or target.is_symlink()):
        raise FileExistsError(f"{target}: exists, and is not a file")
    if names is not None:
        if not target.is_dir():
            raise FileExistsError(f"{target}: exists, and is not a folder")
        if target.is_mount() or Path.cwd().is_relative_to(target):
            raise FileExistsError(
                f"{target}: is a mount point or holds the working directory, so it cannot be "
                "replaced: name a new folder inside it"
            )
        if not any(target.iterdir()):
            return
    if not force:
        raise FileExistsError(f"{target}: already exists; --force replaces it")
    for path in target.rglob("*") if names is not None else ():
        name = path.relative_to(target).as_posix()
        if name not in (names or ()) and (path.is_symlink() or not path.is_dir()):
            raise FileExistsError(
                f"{target}: holds {name!r}, which is no part of this model and would be lost: "
                "name another folder, or remove this one yourself"
            )


@contextlib.contextmanager
def _locked(work: Path) -> Iterator[None]:
    lock = work / "lock"
    while True:
        with contextlib.suppress(FileExistsError):
            work.mkdir()
        if work.is_symlink():
            raise FileExistsError(f"{work}: is a link, where a folder for the output must go")
        with contextlib.ExitStack() as stack:
            try:
                file = stack.enter_context(lock.open("a"))
                _wait_for(file.fileno())
                if not os.path.samestat(os.fstat(file.fileno()), lock.stat()):
                    continue
            except FileNotFoundError:
                continue  # The writer before has just removed it.
            try:
                yield
            finally:
                lock.unlink()
                stack.close()
                with contextlib.suppress(OSError):  # The next writer may have moved in.
                    work.rmdir()
            return


def _wait_for(descriptor: int) -> None:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise


def _clear(work: Path) -> None:
    for path in (work / "new", work / "old"):
        if path.is_dir():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
