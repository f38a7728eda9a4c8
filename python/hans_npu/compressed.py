"""`compress`, `decompress` and the tensors between them. See docs/compression.md."""

import math
from collections.abc import Sequence
from typing import Any, overload

import numpy as np
import torch

from hans_npu._codecs import DEFAULT, WITH_BASE, codec_for, codec_named, container
from hans_npu._codecs.protocol import Codec, Meanwhile, Room
from hans_npu._codecs.rows import select
from hans_npu._runtime.backend import plain
from hans_npu._runtime.errors import WrongBaseError
from hans_npu._runtime.lasting import lasting_copy
from hans_npu._runtime.memory import (
    Encoded,
    copy_bits,
    empty,
    ordinary,
    require_disjoint,
    require_storage,
)
from hans_npu.ops._dense_layout import layout_of
from hans_npu.ops._library import require_usable
from hans_npu.ops._streams import require_bytes

__all__ = ["CompressedTensor", "compress", "decompress"]

Buffer = bytes | bytearray | memoryview | np.ndarray


class CompressedTensor:
    """A tensor held losslessly in fewer bytes, on the CPU or an NPU. `compress` makes one.

    `c[index]` returns what `tensor[index]` would, and `len(c)` is the tensor's length. It can be
    pickled, copied and given to `torch.save`. The constructor neither copies nor reads the payload.

    Args:
        payload: The codec's stream, as one row of uint8 that is cut to the stream's size.
        shape: The shape of the original tensor.
        dtype: The dtype of the original tensor.
        codec: The name of the codec that wrote the stream.
    """

    __slots__ = ("__weakref__", "codec", "dtype", "payload", "shape")

    def __init__(
        self, payload: torch.Tensor, shape: Sequence[int], dtype: torch.dtype, codec: str = "dense"
    ) -> None:
        require_bytes("payload", payload)
        codec_named(codec)
        layout_of(dtype)
        if any(size < 0 for size in shape):
            raise ValueError(f"shape must not be negative, got {tuple(shape)}")
        self.payload = payload
        self.shape = torch.Size(shape)
        self.dtype = dtype
        self.codec = codec

    @property
    def device(self) -> torch.device:
        """The device that holds the payload."""
        return self.payload.device

    @property
    def nbytes(self) -> int:
        """The size of the payload in bytes."""
        return self.payload.numel()

    @property
    def ndim(self) -> int:
        """The number of dimensions of the original tensor."""
        return len(self.shape)

    def numel(self) -> int:
        """Return the number of values in the original tensor."""
        return math.prod(self.shape)

    def to(
        self, device: torch.device | str | int, *, non_blocking: bool = False
    ) -> "CompressedTensor":
        """Return the same values on `device`. They travel compressed."""
        if isinstance(device, torch.dtype):
            raise TypeError("a CompressedTensor cannot change its dtype: decompress it first")
        payload = self.payload.to(device=device, non_blocking=non_blocking)
        if payload is self.payload:
            return self
        return CompressedTensor(payload, self.shape, self.dtype, self.codec)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of a 0-d tensor")
        return self.shape[0]

    def __getitem__(self, index: Any) -> torch.Tensor:
        """Index as a tensor does, decoding as little beyond the rows chosen as the codec can."""
        rows, then = select(index, self.shape)
        if rows is None:
            return decompress(self)[index]
        if isinstance(rows, range):
            return codec_named(self.codec).decode_rows(self, rows)[then]
        return codec_named(self.codec).gather(self, rows.to(self.device))

    def to_bytes(self) -> bytes:
        """Return the payload with its shape, dtype and checksums, for a disk or a network."""
        return b"".join(serialised(self))

    @classmethod
    def from_bytes(cls, data: Buffer | torch.Tensor) -> "CompressedTensor":
        """Return a CPU copy of what `to_bytes` wrote. Any damage raises `CorruptDataError`."""
        view = memoryview(data.cpu().numpy() if isinstance(data, torch.Tensor) else data)  # type: ignore[arg-type]
        view = view.cast("B") if view.nbytes else memoryview(b"")
        head = container.parse_head(view, len(view))
        head.verify(view[head.size :])
        compressed = cls(lasting_copy(view[head.size :]), head.shape, head.dtype, head.codec)
        require_consistent(compressed)
        return compressed

    def __reduce__(self) -> tuple[Any, ...]:
        return CompressedTensor, (self.payload, tuple(self.shape), self.dtype, self.codec)

    def __repr__(self) -> str:
        return (
            f"CompressedTensor(shape={tuple(self.shape)}, dtype={self.dtype}, "
            f"device='{self.device}', codec={self.codec!r}, nbytes={self.nbytes})"
        )


torch.serialization.add_safe_globals([CompressedTensor])


Base = torch.Tensor | CompressedTensor | None
Bases = Sequence[Base] | None


@overload
def compress(
    tensors: torch.Tensor, codec: str = ..., table: torch.Tensor | None = ..., *, base: Base = ...
) -> CompressedTensor: ...
@overload
def compress(
    tensors: Sequence[torch.Tensor],
    codec: str = ...,
    table: torch.Tensor | None = ...,
    *,
    base: Bases = ...,
) -> list[CompressedTensor]: ...
def compress(
    tensors: torch.Tensor | Sequence[torch.Tensor],
    codec: str = "dense",
    table: torch.Tensor | None = None,
    *,
    base: Any = None,
) -> CompressedTensor | list[CompressedTensor]:
    """Compress a tensor, or each tensor of a list, on the device where it is.

    Args:
        tensors: A tensor of any shape and strides, or a list of them.
        codec: "dense" is the smallest. "flat" is the fastest to compute from; it takes bf16, and
            leaves other dtypes to "dense". "hans" writes the vendor's stream, of bf16, fp16 or
            fp32.
        table: A table to use instead of fitting one to each tensor: the result of
            `hans_npu.dense.fit_table` for "dense", or a `pdf` for "hans".
        base: An earlier version of the tensor. The result is then a delta, which holds only the
            changes. For a list, give a list, with None for a tensor that has no base.

    Returns:
        A `CompressedTensor`, or a list of them.

    Raises:
        ValueError: The codec is unknown, or does not take this dtype, table or base.
        WrongBaseError: The base has another shape or dtype.
    """
    if isinstance(tensors, torch.Tensor):
        return compress([tensors], codec, table, base=None if base is None else [base])[0]
    wanted = codec_named(codec)
    _require_list("tensors", tensors, torch.Tensor)
    if base is not None and wanted not in (DEFAULT, WITH_BASE):
        raise ValueError(f"the {codec} codec takes no base: leave `codec` out to get a delta")
    codecs = [codec_for(wanted, x.dtype) if wanted.falls_back else wanted for x in tensors]
    return encode_each(tensors, codecs, table, bases=base)


def encode_each(
    tensors: Sequence[torch.Tensor],
    codecs: Sequence[Codec],
    table: torch.Tensor | None = None,
    room: Room = None,
    meanwhile: Meanwhile = None,
    bases: Bases = None,
) -> list[CompressedTensor]:
    """`compress` with a codec for each tensor that has no base. `room` is asked once at most."""
    tensors = [ordinary(x, "a tensor to compress") for x in tensors]
    if bases is not None:
        _require_bases(bases, len(tensors))
        codecs = [c if base is None else WITH_BASE for c, base in zip(codecs, bases, strict=True)]
    results: dict[int, CompressedTensor] = {}
    for codec, places in _places_of(codecs, tensors, bases):
        payloads = codec.encode([plain(tensors[at]) for at in places], table, room, meanwhile)
        room = meanwhile = None
        for at, payload in zip(places, payloads, strict=True):
            x = tensors[at]
            results[at] = CompressedTensor(payload, x.shape, x.dtype, codec.name)
    if meanwhile:
        meanwhile()
    return [results[at] for at in range(len(tensors))]


@overload
def decompress(
    compressed: CompressedTensor, out: torch.Tensor | None = ..., *, base: Base = ...
) -> torch.Tensor: ...
@overload
def decompress(
    compressed: Sequence[CompressedTensor],
    out: Sequence[torch.Tensor] | None = ...,
    *,
    base: Bases = ...,
) -> list[torch.Tensor]: ...
def decompress(
    compressed: CompressedTensor | Sequence[CompressedTensor], out: Any = None, *, base: Any = None
) -> torch.Tensor | list[torch.Tensor]:
    """Restore a compressed tensor, or each of a list, bit for bit.

    Args:
        compressed: A `CompressedTensor`, or a list of them.
        out: A tensor to fill, with the same shape, dtype and device, and any strides.
        base: The tensor that a delta was made against. It may be `out`, to update that in place.

    Returns:
        The tensor, which is `out` if that was given, or a list of them.

    Raises:
        CorruptDataError: The decoder found the payload damaged.
        WrongBaseError: `base` is not what the delta was made against. Every delta of a list is
            checked before anything is written.
    """
    if isinstance(compressed, CompressedTensor):
        outs, bases = (None if x is None else [x] for x in (out, base))
        return decompress([compressed], outs, base=bases)[0]
    _require_list("compressed", compressed, CompressedTensor)
    for c in compressed:
        require_storage("payload", c.payload)
        if c.payload.is_cpu:
            require_consistent(c)
    if out is None:
        out = [empty(c.shape, c.dtype, c.device) for c in compressed]
    else:
        _require_outs(compressed, out)
    places = [empty(x.shape, x.dtype, x.device) if isinstance(x, Encoded) else x for x in out]
    decode_into(compressed, places, bases=base)
    for x, place in zip(out, places, strict=True):
        if x is not place:
            copy_bits(x, place)
    return list(out)


def decode_into(
    compressed: Sequence[CompressedTensor],
    outs: Sequence[torch.Tensor],
    meanwhile: Meanwhile = None,
    bases: Bases = None,
) -> None:
    """`decompress` for arguments that are already checked, but for the bases."""
    if bases is not None:
        _require_bases(bases, len(compressed))
    for codec, places in _places_of([codec_named(c.codec) for c in compressed], outs, bases):
        codec.decode([compressed[at] for at in places], [outs[at] for at in places], meanwhile)
        meanwhile = None
    if meanwhile:
        meanwhile()


def _places_of(
    codecs: Sequence[Codec], tensors: Sequence[torch.Tensor], bases: Bases
) -> list[tuple[Codec, list[int]]]:
    """Each codec and its tensors. One that needs bases is first, so that it may refuse them all."""
    places: dict[Codec, list[int]] = {}
    for at, codec in enumerate(codecs):
        places.setdefault(codec, []).append(at)
    return [
        (codec.against({at: _base_of(tensors, bases, at) for at in own}), own)
        for codec, own in places.items()
        if codec.needs_base
    ] + [(codec, own) for codec, own in places.items() if not codec.needs_base]


def _require_bases(bases: object, count: int) -> None:
    if not isinstance(bases, list | tuple):
        raise TypeError(f"base must be a list for a list of tensors, not {type(bases).__name__}")
    if len(bases) != count:
        raise ValueError(f"base needs {count} tensors, or None for some, but has {len(bases)}")


def _base_of(tensors: Sequence[torch.Tensor], bases: Bases, at: int) -> torch.Tensor:
    x, base = tensors[at], bases[at] if bases else None
    if base is x:
        return x
    name = "base" if len(tensors) == 1 else f"base[{at}]"
    if base is None:
        raise ValueError(f"a delta needs the tensor's earlier version, but {name} is not given")
    if not isinstance(base, torch.Tensor | CompressedTensor):
        raise TypeError(f"{name} must be a tensor, not {type(base).__name__}")
    if base.shape != x.shape or base.dtype != x.dtype:
        raise WrongBaseError(
            f"{name} must be {x.dtype} of shape {tuple(x.shape)}, "
            f"not {base.dtype} of shape {tuple(base.shape)}",
            at,
        )
    if base.device != x.device:
        raise ValueError(f"{name} must be on {x.device}, not on {base.device}")
    return decompress(base) if isinstance(base, CompressedTensor) else base


def serialised(compressed: CompressedTensor) -> tuple[bytes, memoryview]:
    """The two parts of `to_bytes`, for a writer that would rather not join them."""
    c = compressed.to("cpu")
    require_storage("payload", c.payload)
    require_consistent(c)
    payload = c.payload.numpy().data
    return container.pack_head(c.codec, c.dtype, c.shape, payload), payload


def require_consistent(c: CompressedTensor) -> None:
    """The payload, on the CPU, must declare this shape and dtype, and its own length."""
    codec_named(c.codec).require_consistent(c)


def _require_list(name: str, items: object, kind: type) -> None:
    if not isinstance(items, list | tuple):
        raise TypeError(
            f"{name} must be a {kind.__name__} for one tensor and a list for several, "
            f"not {type(items).__name__}"
        )
    for item in items:
        if not isinstance(item, kind):
            raise TypeError(f"{name} must hold {kind.__name__}, not {type(item).__name__}")


def _require_outs(compressed: Sequence[CompressedTensor], outs: Sequence[torch.Tensor]) -> None:
    _require_list("out", outs, torch.Tensor)
    if len(outs) != len(compressed):
        raise ValueError(f"out needs {len(compressed)} tensors, but has {len(outs)}")
    for c, out in zip(compressed, outs, strict=True):
        if out.shape != c.shape or out.dtype != c.dtype:
            raise ValueError(
                f"out must be {c.dtype} of shape {tuple(c.shape)}, "
                f"not {out.dtype} of shape {tuple(out.shape)}"
            )
        if isinstance(out, Encoded):
            continue
        require_usable(compressed=c.payload, out=out)
        require_disjoint({"out": out}, {"the payload": c.payload})
