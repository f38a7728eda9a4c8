"""What compressing, restoring or verifying a file or a folder did."""

from dataclasses import dataclass, field
from pathlib import Path

from hans_npu._core import CorruptDataError
from hans_npu._runtime.pickles import set_state


@dataclass
class FileSummary:
    """One file of a `Summary`.

    Attributes:
        name: Its path within the model.
        is_weights: Whether it holds tensors. Other files are copied.
        original_bytes: Its size in the plain model.
        compressed_bytes: Its size in the compressed model.
    """

    name: str
    is_weights: bool
    original_bytes: int
    compressed_bytes: int


@dataclass
class Summary:
    """What `compress_path`, `decompress_path` or `verify_path` did.

    Attributes:
        output: The file or folder that was written, if any.
        files: A `FileSummary` for each file.
        left_out: What was not copied, such as `.git`.
        unchecked: The files that no checksum vouches for.
        codecs: How many tensors each codec compressed.
        base: The name of the model that the compressed form needs, if it holds deltas.
    """

    output: Path | None = None
    files: list[FileSummary] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    codecs: dict[str, int] = field(default_factory=dict)
    base: str | None = None

    __setstate__ = set_state


class DamagedFilesError(CorruptDataError):
    """Every file that failed, one message each in `args`."""

    def __str__(self) -> str:
        return "\n".join(self.args)
