"""What the writer and the reader share."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from torch.futures import Future

from hans_npu._core import CorruptDataError

Result = TypeVar("Result")


class Folder:
    """A checkpoint's place, on a file system that all ranks see."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.reset(path)

    def reset(self, checkpoint_id: str | os.PathLike[str] | None = None) -> None:
        if checkpoint_id is None:
            return
        if not self.validate_checkpoint_id(checkpoint_id):
            raise ValueError(f"a checkpoint's path must name a folder, not {checkpoint_id!r}")
        self.path = Path(checkpoint_id)

    @classmethod
    def validate_checkpoint_id(cls, checkpoint_id: str | os.PathLike[str]) -> bool:
        return bool(checkpoint_id) and "://" not in os.fspath(checkpoint_id)

    def require_files(self, sizes: Mapping[str, int]) -> None:
        for name, size in sizes.items():
            path = self.path / name
            if not path.is_file():
                raise CorruptDataError(f"{path}: is missing. All ranks must see the same folder")
            if (found := path.stat().st_size) != size:
                raise CorruptDataError(f"{path}: has {found} bytes, and should have {size}")


def finished(result: Result) -> Future[Result]:
    future: Future[Result] = Future()
    future.set_result(result)
    return future
