"""Where a model's bytes are, and how many of them compression saves."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from hans_npu.files._base import Base, GivenBase, open_base
from hans_npu.files._checkpoint import Checkpoint
from hans_npu.files._convert import compressed_tensors
from hans_npu.files._format import Serialised
from hans_npu.files._listing import Progress, list_model
from hans_npu.files._source import StrPath
from hans_npu.files._writer import require_codec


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
    bases: list[str]  # The models that its deltas need.


def measure(
    path: StrPath,
    *,
    codec: str = "dense",
    base: GivenBase = None,
    archive: bool = False,
    progress: Progress | None = None,
) -> ModelSizes:
    require_codec(codec)
    listing, opened = list_model(Path(path), with_torch_files=archive), open_base(base)
    sizes = ModelSizes(True, [], 0, [])
    for name, advance in listing.in_turn(progress):
        if name not in listing.weights:
            sizes.other_bytes += listing.sizes[name]
            continue
        with listing.open(name) as file:
            sizes.is_compressed &= file.contents is not None
            sizes.other_bytes += 0 if file.is_torch_file else len(file.header.raw)
            if file.base_name not in (None, *sizes.bases):
                sizes.bases.append(str(file.base_name))
            stored = _as_stored(file, codec, opened, advance)
            sizes.tensors += [
                TensorSize(name, entry.name, entry.dtype, entry.shape, entry.nbytes, *how)
                for entry, how in zip(file.plain.entries, stored, strict=True)
            ]
    return sizes


def _as_stored(
    file: Checkpoint, codec: str, base: Base | None, progress: Progress
) -> Iterator[tuple[int, str]]:
    """The bytes and the codec of each tensor."""
    if file.contents is not None:
        return ((file.stored(e).nbytes, file.codec_of(e)) for e in file.plain.entries)
    tensors = compressed_tensors(
        file, codec, base.earlier_for(file.path) if base else None, progress
    )
    return map(lambda s: (len(s.head) + len(s.payload), s.codec), map(Serialised.of, tensors))
