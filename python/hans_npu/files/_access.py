"""Who may read and write an output: the same people as for what it replaces or copies."""

import contextlib
import os
import stat
from pathlib import Path

_ACCESS_LISTS = ("system.posix_acl_access", "system.posix_acl_default")
_PRIVATE = stat.S_IRUSR | stat.S_IWUSR


def create_private(path: Path) -> Path:
    """An empty file that nobody else can open until `grant` is called."""
    path.touch(_PRIVATE)
    return path


def grant(path: Path, replaced: Path | None, source: Path | None = None) -> None:
    """Give `path` the mode and group of what it replaces or, if there is none, of its source."""
    old, origin, now = _status(replaced), _status(source), path.stat()
    if old and stat.S_IFMT(old.st_mode) != stat.S_IFMT(now.st_mode):
        old = None
    model, wanted = (replaced, old) if old else (source, origin)
    if model is None or wanted is None:
        return
    mode, is_folder = stat.S_IMODE(wanted.st_mode), stat.S_ISDIR(now.st_mode)
    if not old and path.parent.stat().st_mode & stat.S_ISGID:
        mode |= stat.S_ISGID  # The folder above chooses the group of all that is new in it.
    elif not _take_owners(path, wanted.st_uid if old else now.st_uid, wanted.st_gid):
        mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3  # Those rights were another group's.

    if is_folder:
        mode |= stat.S_IRWXU  # Or it could be neither filled nor moved.
    else:
        mode &= ~(stat.S_ISUID | stat.S_ISGID)
        if origin and not origin.st_mode & stat.S_IROTH:
            mode &= ~(stat.S_IRWXO if origin.st_mode & stat.S_IRGRP else 0o077)
    for name in _ACCESS_LISTS:
        with contextlib.suppress(OSError):  # It has none, or the file system has none.
            os.setxattr(path, name, os.getxattr(model, name))
    if stat.S_IMODE(path.stat().st_mode) != mode:
        path.chmod(mode)


def _status(path: Path | None) -> os.stat_result | None:
    return path.stat() if path is not None and path.exists() else None


def _take_owners(path: Path, user: int, group: int) -> bool:
    """Whether it got the group. Only root can give it to another user."""
    for owner in (user, -1):
        with contextlib.suppress(OSError):
            os.chown(path, owner, group)
            break
    return path.stat().st_gid == group
