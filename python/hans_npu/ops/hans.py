"""`torch.ops.hans.encode` and `decode`, each with an `out` overload. See docs/hans.md."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from hans_npu import _core
from hans_npu._runtime.backend import kernels_for
from hans_npu._runtime.memory import copy_bits, empty, is_lazy, packed, require_disjoint, span
from hans_npu.ops import _hans_kernels
from hans_npu.ops._hans_arguments import (
    Buffers,
    checked_cores,
    require_buffers,
    require_contiguous,
    require_dtype,
)
from hans_npu.ops._library import (
    define,
    mark_not_differentiable,
    mark_written,
    require_status,
    require_usable,
)
from hans_npu.ops.hans_sizes import hans_buffer_sizes

Tensor = torch.Tensor


def _encode(x: Tensor, reshuff: bool = True, *, cores: int | None = None) -> tuple[Tensor, ...]:
    """Compress bf16, fp16 or fp32 values into the four buffers of a HANS stream.

    The buffers have their worst-case sizes. `reshuff` lets `fixed` be cut to its used size, and
    `cores` writes the bytes of a chip with that many vector cores.
    """
    pdf = x.new_empty(_core.HANS_SYMBOLS, dtype=torch.int32)
    mantissa, fixed, var = (empty([n], x.dtype, x.device) for n in _lengths(x, reshuff, cores))
    # What the stream leaves unused must not carry old memory into a saved file.
    fixed.zero_()
    var.zero_()
    _encode_out(x, reshuff, pdf=pdf, mantissa=mantissa, fixed=fixed, var=var, cores=cores)
    return pdf, mantissa, fixed, var


def _encode_fake(
    x: Tensor, reshuff: bool = True, *, cores: int | None = None
) -> tuple[Tensor, ...]:
    pdf = x.new_empty(_core.HANS_SYMBOLS, dtype=torch.int32)
    if not isinstance(x.numel(), torch.SymInt):
        return pdf, *(x.new_empty(n) for n in _lengths(x, reshuff, cores))
    # The bounds are no simple formula of the size, and each size would otherwise recompile.
    return pdf, *(x.new_empty(torch.library.get_ctx().new_dynamic_size()) for _ in range(3))


def _lengths(x: Tensor, reshuff: bool, cores: int | None) -> list[int]:
    require_dtype("x", x.dtype)
    sizes = hans_buffer_sizes(x.numel(), x.dtype, reshuff=reshuff, cores=cores)
    return [size // x.itemsize for size in sizes]


def _encode_out(
    x: Tensor,
    reshuff: bool = True,
    *,
    pdf: Tensor,
    mantissa: Tensor,
    fixed: Tensor,
    var: Tensor,
    statistic: bool = True,
    cores: int | None = None,
    status: Tensor | None = None,
) -> None:
    """The `out` form fills your buffers. With `statistic=False`, it reads `pdf` as given."""
    buffers = Buffers(pdf, mantissa, fixed, var)
    _require_stream("x", x, buffers, status)
    require_disjoint(buffers._asdict() | _given(status), {"x": x})
    backend = kernels_for(x)
    default_cores = _core.HANS_PORTABLE_CORES if backend is None else backend.chip.vector_cores
    cores = _core.hans_check_split(
        x.numel(), checked_cores(cores) or default_cores, reshuff, fixed.nbytes
    )

    mark_written(pdf if statistic else None, mantissa, fixed, var, status)
    values = packed(x)
    if backend is None:
        threads = torch.get_num_threads()
        spans = span(pdf), span(mantissa), span(fixed), span(var)
        _core.hans_cpu_encode(span(values), x.itemsize, *spans, statistic, reshuff, cores, threads)
    else:
        _hans_kernels.encode(
            backend,
            _flat(values),
            *_for_kernels(buffers),
            statistic=statistic,
            reshuff=reshuff,
            cores=cores,
            status=status,
        )


def _encode_out_fake(x: Tensor, reshuff: bool = True, **named: Any) -> None:
    buffers = Buffers(*(named[name] for name in Buffers._fields))
    _require_kinds("x", x, buffers, named.get("status"))


def _decode(
    pdf: Tensor,
    mantissa: Tensor,
    fixed: Tensor,
    var: Tensor,
    shape: Sequence[int],
    dtype: torch.dtype,
    reshuff: bool = True,
    *,
    status: Tensor | None = None,
) -> Tensor:
    """Return the tensor of this shape and dtype from a HANS stream, given the same `reshuff`."""
    require_dtype("dtype", dtype)
    # A shape from a damaged file is refused before anything is allocated for it.
    numel = math.prod(shape)
    if min(shape, default=0) < 0 or numel >= 2**61:
        raise ValueError(f"shape must be that of the encoded tensor, not {tuple(shape)}")
    _core.hans_check_sizes(numel, dtype.itemsize, mantissa.nbytes, fixed.nbytes)
    out = empty(shape, dtype, pdf.device)
    _decode_out(pdf, mantissa, fixed, var, reshuff, out=out, status=status)
    return out


def _decode_fake(*arguments: Any, status: Tensor | None = None) -> Tensor:
    pdf, mantissa, fixed, var, shape, dtype, *_ = arguments
    out = pdf.new_empty(shape, dtype=dtype)
    _require_kinds("the result", out, Buffers(pdf, mantissa, fixed, var), status)
    return out


def _decode_out(
    pdf: Tensor,
    mantissa: Tensor,
    fixed: Tensor,
    var: Tensor,
    reshuff: bool = True,
    *,
    out: Tensor,
    status: Tensor | None = None,
) -> None:
    """The `out` form fills `out`, which may have any strides."""
    buffers = Buffers(pdf, mantissa, fixed, var)
    _require_stream("out", out, buffers, status)
    require_disjoint({"out": out} | _given(status), buffers._asdict())
    in_place = out.is_contiguous() and not is_lazy(out)
    if not in_place and any(
        n > 1 and step == 0 for n, step in zip(out.shape, out.stride(), strict=True)
    ):
        raise ValueError(f"out needs memory for every value, but has strides {out.stride()}")
    backend = kernels_for(out)

    mark_written(out, status)
    values = out if in_place else empty(out.shape, out.dtype, out.device)
    if backend is None:
        threads = torch.get_num_threads()
        spans = span(pdf), span(mantissa), span(fixed), span(var)
        _core.hans_cpu_decode(span(values), out.itemsize, *spans, reshuff, threads)
    else:
        _hans_kernels.decode(
            backend, *_for_kernels(buffers), _flat(values), reshuff=reshuff, status=status
        )
    if not in_place:
        copy_bits(out, values)


def _decode_out_fake(*arguments: Any, out: Tensor, status: Tensor | None = None) -> None:
    _require_kinds("out", out, Buffers(*arguments[:4]), status)


def _require_kinds(name: str, values: Tensor, buffers: Buffers, status: Tensor | None) -> None:
    require_dtype(name, values.dtype)
    require_buffers(buffers, values.dtype)
    require_status(status)


def _require_stream(name: str, values: Tensor, buffers: Buffers, status: Tensor | None) -> None:
    _require_kinds(name, values, buffers, status)
    require_usable(**buffers._asdict(), **{name: values}, status=status)
    require_contiguous(**buffers._asdict())
    _core.hans_check_sizes(
        values.numel(), values.itemsize, buffers.mantissa.nbytes, buffers.fixed.nbytes
    )


def _given(status: Tensor | None) -> dict[str, Tensor]:
    return {} if status is None else {"status": status}


def _flat(contiguous: Tensor) -> Tensor:
    # view(-1) keeps the stride of a tensor with one element or none, and view(dtype) refuses it.
    return contiguous.detach().as_strided((contiguous.numel(),), (1,))


def _for_kernels(buffers: Buffers) -> Buffers:
    return Buffers(_flat(buffers.pdf), *(_flat(buffer).view(torch.uint8) for buffer in buffers[1:]))


define(
    "encode(Tensor x, bool reshuff=True, *, int? cores=None)"
    " -> (Tensor pdf, Tensor mantissa, Tensor fixed, Tensor var)",
    _encode,
    _encode_fake,
)
define(
    "encode.out(Tensor x, bool reshuff=True, *, Tensor(a!) pdf, Tensor(b!) mantissa,"
    " Tensor(c!) fixed, Tensor(d!) var, bool statistic=True, int? cores=None,"
    " Tensor(e!)? status=None) -> ()",
    _encode_out,
    _encode_out_fake,
)
define(
    "decode(Tensor pdf, Tensor mantissa, Tensor fixed, Tensor var, SymInt[] shape,"
    " ScalarType dtype, bool reshuff=True, *, Tensor(a!)? status=None) -> Tensor",
    _decode,
    _decode_fake,
)
define(
    "decode.out(Tensor pdf, Tensor mantissa, Tensor fixed, Tensor var, bool reshuff=True, *,"
    " Tensor(a!) out, Tensor(b!)? status=None) -> ()",
    _decode_out,
    _decode_out_fake,
)
mark_not_differentiable("encode", "encode.out", "decode", "decode.out")
