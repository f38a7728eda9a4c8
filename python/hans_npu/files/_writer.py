"""`save_file`."""

import itertools
import math
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import torch

from hans_npu._backend import kernels_for
from hans_npu._dense_streams import Meanwhile, encode_into
from hans_npu._memory import packed, require_storage
from hans_npu.compressed import CompressedTensor, compress, require_codec
from hans_npu.files import _format, _header, _output
from hans_npu.files._buffers import Scratch, batches
from hans_npu.files._header import Entry, Header
from hans_npu.files._source import StrPath
from hans_npu.ops._hans_arguments import DTYPES as HANS_DTYPES
from hans_npu.ops.dense import stream_bound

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
    require_codec(codec)
    plain = _plain_header(tensors, metadata)
    target = Path(filename).absolute()
    if target.exists() and not target.is_file():
        raise FileExistsError(f"{filename}: exists, and is not a file")

    with _output.staged(target) as new:
        with new.open("xb") as file:
            writer = _format.Writer(file, plain)
            # Writing takes one thread, so a batch is written during the next one's dense coding.
            ready: list[CompressedTensor] = []
            scratches = itertools.cycle((Scratch(), Scratch()))
            for batch in batches(plain.entries):
                given = [tensors[entry.name] for entry in batch]
                ready = compress_each(given, codec, next(scratches), partial(writer.add, ready))
            writer.add(ready)
            writer.finish()
        _output.publish(new, target, durable=False)


def compress_each(
    tensors: Sequence[Storable], codec: str, scratch: Scratch, meanwhile: Meanwhile = None
) -> list[CompressedTensor]:
    """With `codec` where it takes the dtype, and dense elsewhere. Payloads may lie in `scratch`."""
    results: dict[int, CompressedTensor] = {}
    together: dict[int, torch.Tensor] = {}
    for place, x in enumerate(tensors):
        if isinstance(x, CompressedTensor):
            results[place] = x
            continue
        x = x if x.device.type == "npu" else x.cpu()
        if codec == "hans" and x.dtype in HANS_DTYPES:
            results[place] = compress(x, codec)
        elif kernels_for(x) or x.layout != torch.strided:
            results[place] = compress(x)
        else:
            require_storage("a tensor", x)
            together[place] = packed(x)
    dense = _dense_in_scratch(list(together.values()), scratch, meanwhile)
    results.update(zip(together, dense, strict=True))
    return [results[place] for place in range(len(tensors))]


def _dense_in_scratch(
    tensors: list[torch.Tensor], scratch: Scratch, meanwhile: Meanwhile
) -> list[CompressedTensor]:
    """`compress` gives each stream new memory, whose page faults would be a third of a save."""
    rows = scratch.take(stream_bound(x.numel(), x.dtype) for x in tensors)
    sizes = encode_into(tensors, rows, meanwhile=meanwhile)
    return [
        CompressedTensor(torch.from_numpy(row[:size]), x.shape, x.dtype)
        for x, row, size in zip(tensors, rows, sizes, strict=True)
    ]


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
