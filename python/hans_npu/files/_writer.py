"""`save_file`."""

import itertools
import math
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import torch

from hans_npu._codecs import codec_for, codec_named
from hans_npu._codecs.protocol import Meanwhile
from hans_npu.compressed import CompressedTensor, encode_each
from hans_npu.files import _access, _format, _header, _output
from hans_npu.files._buffers import Scratch, batches
from hans_npu.files._header import Entry, Header
from hans_npu.files._source import StrPath

Storable = torch.Tensor | CompressedTensor


def save_file(
    tensors: Mapping[str, Storable],
    filename: StrPath,
    metadata: dict[str, str] | None = None,
    *,
    codec: str = "dense",
) -> None:
    """Write a compressed safetensors file, whole or not at all.

    CompressedTensors are stored as they are. Tensors may have any strides and share memory.
    """
    codec_named(codec)
    plain = _plain_header(tensors, metadata)
    target = Path(filename).absolute()
    _output.require_no_loop(target)
    if target.exists() and not target.is_file():
        raise FileExistsError(f"{filename}: exists, and is not a file")

    with _output.staged(target) as new:
        if target.exists():
            _access.create_private(new)
        with new.open("wb") as file:
            writer = _format.Writer(file, plain)
            # Writing takes one thread, so a batch is written during the next one's coding.
            ready: list[CompressedTensor] = []
            scratches = itertools.cycle((Scratch(), Scratch()))
            for batch in batches(plain.entries):
                given = [tensors[entry.name] for entry in batch]
                ready = compress_each(given, codec, next(scratches), partial(writer.add, ready))
            writer.add(ready)
            writer.finish()
        _access.grant(new, target)
        _output.publish(new, target, durable=False)


def compress_each(
    tensors: Sequence[Storable], codec: str, scratch: Scratch, meanwhile: Meanwhile = None
) -> list[CompressedTensor]:
    """With `codec` where it takes the dtype, and dense elsewhere. Payloads may lie in `scratch`."""
    wanted = codec_named(codec)
    plain = [
        x if x.device.type == "npu" else x.cpu() for x in tensors if isinstance(x, torch.Tensor)
    ]
    codecs = [codec_for(wanted, x.dtype) for x in plain]
    # `compress` gives each stream new memory, whose page faults would be a third of a save.
    coded = iter(encode_each(plain, codecs, None, scratch.take, meanwhile))
    return [next(coded) if isinstance(x, torch.Tensor) else x for x in tensors]


def _plain_header(tensors: Mapping[str, Storable], metadata: dict[str, str] | None) -> Header:
    if not isinstance(tensors, Mapping):
        raise TypeError(f"tensors must map names to tensors, not be a {type(tensors).__name__}")
    for name, x in tensors.items():
        if not isinstance(name, str) or name == _header.METADATA:
            raise ValueError(f"{name!r} cannot name a tensor")
        if not isinstance(x, Storable):
            raise TypeError(f"{name!r} must be a tensor, not {type(x).__name__}")
        if x.device.type == "meta":
            raise ValueError(f"{name!r} is on the meta device, so it has no values to save")
    if metadata is not None and not _header.is_metadata(metadata):
        raise TypeError("metadata must be a dict from strings to strings")
    if any(key.startswith(_format.KEY_PREFIX) for key in metadata or ()):
        raise ValueError(f"metadata keys that start with {_format.KEY_PREFIX!r} are reserved")

    entries, start = [], 0
    # Widest first, so that every tensor is aligned once the file is decompressed.
    for name, x in sorted(tensors.items(), key=lambda item: (-item[1].dtype.itemsize, item[0])):
        try:
            dtype, shape = _header.describe(x.dtype, x.shape)
        except ValueError as error:
            raise ValueError(f"tensor {name!r}: {error}") from None
        entries.append(
            Entry(name, dtype, shape, start, start + math.prod(x.shape) * x.dtype.itemsize)
        )
        start = entries[-1].end
    # Parsed again for the order that a reader will find, and to hold it to a reader's limits.
    return _header.parse(_header.pack(metadata, entries))
