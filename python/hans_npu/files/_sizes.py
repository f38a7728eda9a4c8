"""Where a model's bytes are, and how many of them compression saves."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from hans_npu._codecs import codec_named
from hans_npu.compressed import serialised
from hans_npu.files._checkpoint import Checkpoint
from hans_npu.files._convert import Progress, compressed_tensors
from hans_npu.files._listing import list_model
from hans_npu.files._source import StrPath


@dataclass
class TensorSize:
    file: str
    name: str
    dtype: str
    shape: tuple[int, ...]
    original_bytes: int
    compressed_bytes: int
    codec: str


@dataclass
class ModelSizes:
    is_compressed: bool  # If not, the compressed sizes are what compressing gave, in memory.
    tensors: list[TensorSize]
    other_bytes: int  # Headers, and files that are not safetensors.


def measure(path: StrPath, *, codec: str = "dense", progress: Progress | None = None) -> ModelSizes:
    codec_named(codec)
    listing = list_model(Path(path))
    sizes = ModelSizes(True, [], 0)
    for name, advance in listing.in_turn(progress):
        if name not in listing.weights:
            sizes.other_bytes += listing.sizes[name]
            continue
        with Checkpoint(listing.root / name) as file:
            sizes.is_compressed &= file.contents is not None
            sizes.other_bytes += len(file.header.raw)
            stored = _as_stored(file, codec, advance)
            sizes.tensors += [
                TensorSize(name, entry.name, entry.dtype, entry.shape, entry.nbytes, *how)
                for entry, how in zip(file.plain.entries, stored, strict=True)
            ]
    return sizes


def _as_stored(file: Checkpoint, codec: str, progress: Progress) -> Iterator[tuple[int, str]]:
    """The bytes and the codec of each tensor."""
    if file.contents is not None:
        return ((file.stored(e).nbytes, file.codec_of(e)) for e in file.plain.entries)
    tensors = compressed_tensors(file, codec, progress)
    return map(lambda c: (sum(map(len, serialised(c))), c.codec), tensors)
