"""`safe_open` and `load_file`, for compressed and plain safetensors files alike."""

from typing import Any, Literal, overload

import torch

from hans_npu._codecs import DEFAULT, codec_for, codec_named
from hans_npu._codecs.rows import select
from hans_npu._runtime.memory import copy_bits, empty
from hans_npu.compressed import CompressedTensor, compress, decompress
from hans_npu.files import _json
from hans_npu.files._base import GivenBase, attach, open_base
from hans_npu.files._buffers import lasting_tensors
from hans_npu.files._checkpoint import Checkpoint
from hans_npu.files._header import Entry
from hans_npu.files._source import StrPath, UnsupportedFileError
from hans_npu.files._writer import require_codec

Device = torch.device | str | int


class safe_open:
    """Open a compressed or plain safetensors file, to read its tensors one at a time.

    It has the calls of `safetensors.safe_open`, and threads may share it. Reading raises
    `CorruptDataError` for damage, and `KeyError` for a name that the file lacks.

    Args:
        filename: The file.
        framework: "pt", since only torch is supported.
        device: Where the tensors go. They travel to an NPU compressed, and are decoded there.
        base: The model that the file's deltas were made against.

    Raises:
        UnsupportedFileError: The file is of another kind, or needs a base that was not given.
        CorruptDataError: Its header is damaged.
    """

    def __init__(
        self,
        filename: StrPath,
        framework: str = "pt",
        device: Device = "cpu",
        *,
        base: GivenBase = None,
    ) -> None:
        if framework not in ("pt", "torch", "pytorch"):
            raise ValueError(f"framework must be 'pt', not {framework!r}")
        self._device = torch.device(device)
        self._file = Checkpoint(filename)
        try:
            if self._file.is_archive:
                raise UnsupportedFileError(
                    f"{filename}: is an archived torch file: restore it with 'hans-npu decompress' "
                    "or hans_npu.restored, and use torch.load"
                )
            if self._file.base_name is not None:
                attach(open_base(base), self._file)
        except BaseException:
            self.close()
            raise
        self._entries = {entry.name: entry for entry in self._file.plain.entries}

    def __enter__(self) -> "safe_open":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the file. Leaving a `with` block does this too."""
        self._file.close()

    @property
    def is_compressed(self) -> bool:
        """Whether the file is compressed."""
        return self._file.contents is not None

    def keys(self) -> list[str]:
        """Return the tensors' names, sorted."""
        return sorted(self._entries)

    def offset_keys(self) -> list[str]:
        """Return the names in the file's order, which is the fastest order to read them in."""
        return list(self._entries)

    def metadata(self) -> dict[str, str] | None:
        """Return the metadata that the file was saved with, or None."""
        metadata = self._file.plain.metadata
        return None if metadata is None else dict(metadata)

    def get_tensor(self, name: str) -> torch.Tensor:
        """Read one tensor."""
        entry = self._entry(name)
        if self.is_compressed and self._device.type == "npu" and not self._file.is_delta(entry):
            return decompress(self.get_compressed(name))
        return self._file.read_tensor(entry).to(self._device)

    def get_tensors(self) -> dict[str, torch.Tensor]:
        """Read every tensor, and return them by name."""
        if self._device.type != "cpu":
            return {name: self.get_tensor(name) for name in self._entries}
        entries = [self._entry(name) for name in self._entries]
        with _json.collector_paused():
            tensors, rows = lasting_tensors(entries)
        self._file.read_all(entries, rows)
        return dict(zip(self._entries, tensors, strict=True))

    def get_compressed(self, name: str, codec: str | None = None) -> CompressedTensor:
        """Read one tensor, verified and still compressed.

        A tensor of a plain file is compressed now. A delta is coded anew, so that it needs no base.
        With `codec`, so is a tensor that is stored in another codec.
        """
        entry = self._entry(name)
        require_codec(codec or DEFAULT.name)
        wanted = codec_for(codec_named(codec or DEFAULT.name), entry.as_coded()[0]).name
        if self.is_compressed and (
            self._file.codec_of(entry) == wanted if codec else not self._file.is_delta(entry)
        ):
            return self._file.read_compressed(entry).to(self._device)
        return compress(self._file.read_tensor(entry), wanted).to(self._device)

    def get_slice(self, name: str) -> "TensorSlice":
        """Return a `TensorSlice`, which reads only the rows that you index."""
        return TensorSlice(self._file, self._entry(name), self._device)

    def _plain_offset(self, name: str) -> int:
        """Where the tensor starts in the uncompressed file."""
        return len(self._file.plain.raw) + self._entry(name).start

    def _entry(self, name: str) -> Entry:
        if name not in self._entries:
            raise KeyError(f"{self._file.path} has no tensor {name!r}")
        entry = self._entries[name]
        if entry.in_torch() is None:
            raise UnsupportedFileError(
                f"{self._file.path}: tensor {name!r}: torch has no dtype for {entry.dtype!r} "
                f"of shape {list(entry.shape)}"
            )
        return entry


class TensorSlice:
    """A tensor in an open file. Indexing it reads only the range of rows that the index spans."""

    def __init__(self, file: Checkpoint, entry: Entry, device: torch.device) -> None:
        self._file, self._entry, self._device = file, entry, device

    def get_shape(self) -> list[int]:
        """Return the shape of the whole tensor."""
        return list(self._entry.shape)

    def get_dtype(self) -> str:
        """Return the dtype as safetensors names it, such as "BF16"."""
        return self._entry.dtype

    def __getitem__(self, index: Any) -> torch.Tensor:
        rows, then = select(index, self._entry.as_coded()[1])
        if isinstance(rows, range):
            stop = rows[-1] + 1 if rows else rows.start
            part = self._file.read_rows(self._entry, rows.start, stop)[:: rows.step][then]
        else:
            part = self._file.read_tensor(self._entry)[index]
        if not part.is_contiguous() or part.nbytes < part.untyped_storage().nbytes():
            # A view would keep all that was read in memory.
            view, part = part, empty(part.shape, part.dtype, "cpu")
            copy_bits(part, view)
        return part.to(self._device)


@overload
def load_file(
    filename: StrPath,
    device: Device = ...,
    *,
    compressed: Literal[False] = ...,
    base: GivenBase = ...,
) -> dict[str, torch.Tensor]: ...
@overload
def load_file(
    filename: StrPath,
    device: Device = ...,
    *,
    compressed: Literal[True],
    codec: str | None = ...,
    base: GivenBase = ...,
) -> dict[str, CompressedTensor]: ...
def load_file(
    filename: StrPath,
    device: Device = "cpu",
    *,
    compressed: bool = False,
    codec: str | None = None,
    base: GivenBase = None,
) -> dict[str, torch.Tensor] | dict[str, CompressedTensor]:
    """Read every tensor of a compressed or plain safetensors file.

    Args:
        filename: The file.
        device: Where the tensors go. They travel to an NPU compressed, and are decoded there.
        compressed: Return `CompressedTensor`s, as `safe_open.get_compressed` does.
        codec: With `compressed`, the codec that they should have, whatever the file has.
        base: The model that the file's deltas were made against.

    Returns:
        A dict of the tensors by name.

    Raises:
        CorruptDataError: The file is damaged. The message names the tensor.
        UnsupportedFileError: The file is of another kind, or needs a base that was not given.
        WrongBaseError: `base` is another model.
    """
    if codec is not None and not compressed:
        raise ValueError("codec needs compressed=True: a plain tensor has none")
    with safe_open(filename, device=device, base=base) as file:
        if compressed:
            return {name: file.get_compressed(name, codec) for name in file.offset_keys()}
        return file.get_tensors()
