"""The lock by which two writers of one output take turns.

The filelock library cannot stand in. Where a file system refuses flock, it either raises or falls
back on a marker file, which a writer that is killed on another machine leaves for good.
"""

import contextlib
import errno
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

# File systems that have no locks, such as Lustre mounted without them.
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@contextlib.contextmanager
def locked_folder(work: Path) -> Iterator[None]:
    """Make the folder, have it alone, and remove it if nothing is left in it."""
    lock = work / "lock"
    while True:
        with contextlib.suppress(FileExistsError):
            work.mkdir()
        if work.is_symlink():
            raise FileExistsError(f"{work}: is a link, where a folder for the output must go")
        with contextlib.ExitStack() as stack:
            try:
                file = stack.enter_context(lock.open("a"))
                wait_for(file.fileno())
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


def wait_for(descriptor: int) -> None:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
