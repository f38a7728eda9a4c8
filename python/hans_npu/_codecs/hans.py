"""A HANS stream's four buffers as one row of bytes, cut to size: pdf, mantissa, fixed, var."""

import math
from collections.abc import Sequence

import torch

from hans_npu import _core
from hans_npu._codecs.protocol import Codec, Coded, Meanwhile, Room
from hans_npu._core import CorruptDataError
from hans_npu._runtime.memory import empty
from hans_npu._runtime.status import checked_status
from hans_npu.ops._hans_arguments import DTYPES, Buffers, require_dtype
from hans_npu.ops.hans_sizes import hans_buffer_sizes, hans_used_bytes

_PDF_BYTES = _core.HANS_SYMBOLS * torch.int32.itemsize


class Hans(Codec):
    name = "hans"

    def takes(self, dtype: torch.dtype) -> bool:
        return dtype in DTYPES

    def encode(
        self,
        tensors: Sequence[torch.Tensor],
        table: torch.Tensor | None = None,
        room: Room = None,
        meanwhile: Meanwhile = None,
    ) -> list[torch.Tensor]:
        if meanwhile:
            meanwhile()
        return [_encode(x, table) for x in tensors]

    def decode(
        self, coded: Sequence[Coded], outs: Sequence[torch.Tensor], meanwhile: Meanwhile = None
    ) -> None:
        if meanwhile:
            meanwhile()
        for c, out in zip(coded, outs, strict=True):
            with checked_status(c.payload) as status:
                torch.ops.hans.decode.out(*_split(c), out=out, status=status)

    def require_consistent(self, coded: Coded) -> None:
        _split(coded)


def _encode(x: torch.Tensor, pdf: torch.Tensor | None) -> torch.Tensor:
    require_dtype("a tensor for the hans codec", x.dtype)
    statistic = pdf is None
    if pdf is None:
        pdf = x.new_empty(_core.HANS_SYMBOLS, dtype=torch.int32)
    sizes = hans_buffer_sizes(x.numel(), x.dtype)
    mantissa, fixed, var = (empty([size], torch.uint8, x.device) for size in sizes)
    torch.ops.hans.encode.out(
        x, pdf=pdf, mantissa=mantissa, fixed=fixed, var=var, statistic=statistic
    )
    used = hans_used_bytes(fixed)
    parts = [pdf.view(-1).view(torch.uint8), mantissa, fixed[: used.fixed], var[: used.var]]
    return torch.cat(parts, out=empty([sum(map(len, parts))], torch.uint8, x.device))


def _split(coded: Coded) -> Buffers:
    """Raises CorruptDataError unless the payload has the length that its header implies."""
    payload, shape, dtype = coded.payload, coded.shape, coded.dtype
    if dtype not in DTYPES:
        raise CorruptDataError(f"a HANS stream cannot hold {dtype}")
    numel = math.prod(shape)
    if numel > len(payload):
        raise CorruptDataError(f"{len(payload)} bytes cannot be a HANS stream of {numel} values")
    fixed_at = _PDF_BYTES + hans_buffer_sizes(numel, dtype).mantissa
    used = hans_used_bytes(payload[fixed_at:])
    var_at = fixed_at + used.fixed
    if var_at + used.var != len(payload):
        raise CorruptDataError(
            f"the HANS stream takes {var_at + used.var} bytes, but {len(payload)} are given"
        )
    # A payload may start at any address, and int32 may not.
    pdf = payload[:_PDF_BYTES].clone().view(torch.int32)
    return Buffers(pdf, payload[_PDF_BYTES:fixed_at], payload[fixed_at:var_at], payload[var_at:])
