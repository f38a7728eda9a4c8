"""What compressing, restoring or verifying a file or a folder did."""

from dataclasses import dataclass, field
from pathlib import Path

from hans_npu._core import CorruptDataError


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
    codecs: dict[str, int] = field(default_factory=dict)  # How many tensors each compressed.
    base: str | None = None  # The model that the compressed form needs.


class DamagedFilesError(CorruptDataError):
    """Every file that failed, one message each in `args`."""

    def __str__(self) -> str:
        return "\n".join(self.args)
