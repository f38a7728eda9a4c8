"""`save_file`."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

import torch

from hans_npu._codecs import codec_for, codec_named
from hans_npu._codecs.protocol import Meanwhile
from hans_npu.compressed import CompressedTensor, encode_each
from hans_npu.files import _access, _format, _header, _json, _output, _small
from hans_npu.files._base import GivenBase, Storable, open_base
from hans_npu.files._buffers import Scratch, batches
from hans_npu.files._checkpoint import Earlier
from hans_npu.files._format import Serialised
from hans_npu.files._header import Entry, Header
from hans_npu.files._source import StrPath

WRITE_BUFFER_BYTES = 256 << 10  # So that a small tensor takes no system call of its own.


def save_file(
    tensors: Mapping[str, Storable],
    filename: StrPath,
    metadata: dict[str, str] | None = None,
    *,
    codec: str = "dense",
    base: GivenBase = None,
) -> None:
    """Write tensors to a compressed safetensors file, which appears whole or not at all.

    Args:
        tensors: The tensors by name. They may have any strides, and share memory. A
            `CompressedTensor` is stored as it is.
        filename: The file to write or replace.
        metadata: Strings to keep in the file's header.
        codec: "dense", "flat" or "hans". Dtypes that it does not take use "dense".
        base: An earlier file, folder or dict of tensors. Each tensor that it also has is stored as
            a delta.

    Raises:
        ValueError: A tensor cannot be stored, or a name or a metadata key is reserved.
        FileExistsError: `filename` is not a file, or overlaps the base.
    """
    require_codec(codec)
    with _json.collector_paused():
        plain = _plain_header(tensors, metadata)
    target = Path(filename).absolute()
    _output.require_no_loop(target)
    if target.exists() and not target.is_file():
        raise FileExistsError(f"{filename}: exists, and is not a file")

    earlier = None
    if opened := open_base(base):
        _output.require_apart(target, opened.paths, "base")
        earlier = opened.earlier_for(target)
    else:
        for name, x in tensors.items():
            if isinstance(x, CompressedTensor):
                _format.require_whole(name, x)

    with _output.staged(target) as new:
        if target.exists():
            _access.create_private(new)
        with new.open("wb", WRITE_BUFFER_BYTES) as file:
            writer = _format.Writer(file, plain, base=earlier.name if earlier else None)
            # Writing takes one thread, so a batch is written during the next one's coding.
            ready: Iterable[CompressedTensor | Serialised] = []
            scratches = itertools.cycle((Scratch(), Scratch()))
            for batch in batches(plain.entries):
                given = [tensors[entry.name] for entry in batch]
                write = partial(writer.add, ready)
                is_small = (
                    earlier is None and _small.suits(batch) and _small.is_the_codec(codec, batch)
                )
                if is_small and (spans := _small.spans_of(given)):
                    ready = _small.encode(batch, spans, next(scratches), write)
                else:
                    bases = bases_of(batch, given, earlier)
                    ready = compress_each(given, codec, next(scratches), write, bases)
                    del bases
            writer.add(ready)
            writer.finish()
        _access.grant(new, target)
        _output.publish(new, target, durable=False)


def require_codec(name: str) -> None:
    if codec_named(name).needs_base:
        raise ValueError(f"codec is for the tensors that have no base: pass base=, not {name!r}")


def bases_of(
    entries: Sequence[Entry], tensors: Sequence[Storable], earlier: Earlier | None
) -> list[torch.Tensor | None] | None:
    """For those that are not compressed yet."""
    if earlier is None:
        return None
    plain = (e for e, x in zip(entries, tensors, strict=True) if isinstance(x, torch.Tensor))
    return [next(earlier.versions(entry), None) for entry in plain]


def compress_each(
    tensors: Sequence[Storable],
    codec: str,
    scratch: Scratch,
    meanwhile: Meanwhile = None,
    bases: Sequence[torch.Tensor | None] | None = None,
) -> list[CompressedTensor]:
    """With `codec` where it takes the dtype, and dense elsewhere. Payloads may lie in `scratch`."""
    wanted = codec_named(codec)
    plain = [
        x if x.device.type == "npu" else x.cpu() for x in tensors if isinstance(x, torch.Tensor)
    ]
    codecs = [codec_for(wanted, x.dtype) for x in plain]
    if bases is not None:
        bases = [b if b is None else b.to(x.device) for x, b in zip(plain, bases, strict=True)]
    # `compress` gives each stream new memory, whose page faults would be a third of a save.
    coded = iter(encode_each(plain, codecs, None, scratch.take, meanwhile, bases))
    return [next(coded) if isinstance(x, torch.Tensor) else x for x in tensors]


def _plain_header(tensors: Mapping[str, Storable], metadata: dict[str, str] | None) -> Header:
    if not isinstance(tensors, Mapping):
        raise TypeError(f"tensors must map names to tensors, not be a {type(tensors).__name__}")
    for name, x in tensors.items():
        if not isinstance(name, str) or name == _header.METADATA:
            raise ValueError(f"{name!r} cannot name a tensor")
        if not isinstance(x, Storable):
            raise TypeError(f"{name!r} must be a tensor, not {type(x).__name__}")
        if isinstance(x, torch.Tensor) and x.is_meta:
            raise ValueError(f"{name!r} is on the meta device, so it has no values to save")
    if metadata is not None and not _header.is_metadata(metadata):
        raise TypeError("metadata must be a dict from strings to strings")
    if any(key.startswith(_format.KEY_PREFIX) for key in metadata or ()):
        raise ValueError(f"metadata keys that start with {_format.KEY_PREFIX!r} are reserved")

    entries, start = [], 0
    kinds: dict[tuple[torch.dtype, torch.Size], tuple[str, tuple[int, ...], int]] = {}
    # Widest first, so that every tensor is aligned once the file is decompressed.
    for _, name, x in sorted((-x.dtype.itemsize, name, x) for name, x in tensors.items()):
        if (kind := (x.dtype, x.shape)) not in kinds:
            try:
                kinds[kind] = *_header.describe(*kind), math.prod(x.shape) * x.dtype.itemsize
            except ValueError as error:
                raise ValueError(f"tensor {name!r}: {error}") from None
        dtype, shape, size = kinds[kind]
        entries.append((name, dtype, shape, start, start + size))
        start += size
    # Parsed again for the order that a reader will find, and to hold it to a reader's limits.
    return _header.parse(_header.pack(metadata, entries))
