"""`torch.ops.hans.<codec>_linear` and `<codec>_grouped_linear`, for any codec that has a Reader."""

import functools
import math

import torch
from torch.nn import functional

from hans_npu._runtime.backend import kernels_for
from hans_npu._runtime.memory import packed
from hans_npu.ops import _panels
from hans_npu.ops._autograd import differentiate
from hans_npu.ops._groups import chosen_groups, require_groups
from hans_npu.ops._library import define, mark_written, require_status, require_usable
from hans_npu.ops._product_gradients import Grouped, Linear
from hans_npu.ops._reader import Reader, Weight
from hans_npu.ops._streams import require_bytes

_OPTIONS = "Tensor? bias=None, bool exact=False, *, Tensor(a!)? status=None"


def define_products(reader: Reader) -> None:
    for name, sizes, run, fake, function in (
        ("linear", "", _linear, _fake_linear, Linear),
        ("grouped_linear", "Tensor group_sizes, ", _grouped, _fake_grouped, Grouped),
    ):
        define(
            f"{reader.codec}_{name}(Tensor x, Tensor stream, SymInt out_features, "
            f"{sizes}{_OPTIONS}) -> Tensor",
            functools.partial(run, reader),
            functools.partial(fake, reader),
        )
        differentiate(getattr(torch.ops.hans, f"{reader.codec}_{name}").default, function, reader)


def _require_operands(
    reader: Reader,
    x: torch.Tensor,
    stream: torch.Tensor,
    bias: torch.Tensor | None,
    bias_shape: tuple[int, ...],
    status: torch.Tensor | None,
) -> None:
    require_bytes("stream", stream)
    require_status(status)
    if x.dtype not in reader.dtypes or x.dim() == 0:
        raise ValueError(
            f"x must be {' or '.join(map(str, reader.dtypes))} with at least one dimension, "
            f"not {x.dtype} of shape {tuple(x.shape)}"
        )
    if bias_shape[-1] < 0:
        raise ValueError(f"out_features must not be negative, got {bias_shape[-1]}")
    if bias is not None and (bias.dtype != x.dtype or bias.shape != bias_shape):
        raise ValueError(
            f"bias must be {x.dtype} of shape {bias_shape}, "
            f"not {bias.dtype} of shape {tuple(bias.shape)}"
        )


def _fake_linear(
    reader: Reader,
    x: torch.Tensor,
    stream: torch.Tensor,
    width: int,
    bias: torch.Tensor | None = None,
    exact: bool = False,
    *,
    status: torch.Tensor | None = None,
) -> torch.Tensor:
    _require_operands(reader, x, stream, bias, (width,), status)
    return x.new_empty((*x.shape[:-1], width))


def _linear(
    reader: Reader,
    x: torch.Tensor,
    stream: torch.Tensor,
    width: int,
    bias: torch.Tensor | None = None,
    exact: bool = False,
    *,
    status: torch.Tensor | None = None,
) -> torch.Tensor:
    """Compute `hans_npu.linear`, where `stream` is the payload of a weight in this codec."""
    _require_operands(reader, x, stream, bias, (width,), status)
    require_usable(x=x, stream=stream, bias=bias, status=status)
    batch, columns = math.prod(x.shape[:-1]), x.shape[-1]
    weight = Weight(stream, 1, width, columns, x.dtype)
    with torch.autocast(x.device.type, enabled=False):
        if exact:
            return functional.linear(x, _panels.whole(reader, weight, 0, status), bias)
        matrix, bias = packed(x).view(batch, columns), None if bias is None else packed(bias)
        out = _at_once(reader, matrix, weight, None, bias, status)
        if out is None:
            out = x.new_empty(batch, width)
            _panels.product(reader, matrix, weight, 0, bias, out, status)
    return out.view(*x.shape[:-1], width)


def _at_once(
    reader: Reader,
    x: torch.Tensor,
    weight: Weight,
    sizes: torch.Tensor | None,
    bias: torch.Tensor | None,
    status: torch.Tensor | None,
) -> torch.Tensor | None:
    """The product in one native call or kernel, where there is one that suits it."""
    if weight.width * weight.columns == 0:
        return None
    if backend := kernels_for(x):
        mark_written(status)
        return reader.launched(backend, x, weight, sizes, bias, status)
    most = reader.most_fused(weight.columns)
    if len(x) <= most or (sizes is not None and int(sizes.max()) <= most):
        return reader.fused(x, weight.stream, weight.width, sizes, bias)
    return None


def _fake_grouped(
    reader: Reader,
    x: torch.Tensor,
    stream: torch.Tensor,
    width: int,
    sizes: torch.Tensor,
    bias: torch.Tensor | None = None,
    exact: bool = False,
    *,
    status: torch.Tensor | None = None,
) -> torch.Tensor:
    require_groups(x, sizes)
    _require_operands(reader, x, stream, bias, (sizes.shape[0], width), status)
    return x.new_empty((x.shape[0], width))


def _grouped(
    reader: Reader,
    x: torch.Tensor,
    stream: torch.Tensor,
    width: int,
    sizes: torch.Tensor,
    bias: torch.Tensor | None = None,
    exact: bool = False,
    *,
    status: torch.Tensor | None = None,
) -> torch.Tensor:
    """Compute `hans_npu.grouped_linear`, where `stream` is the weight's payload in this codec."""
    require_groups(x, sizes)
    _require_operands(reader, x, stream, bias, (len(sizes), width), status)
    require_usable(x=x, stream=stream, group_sizes=sizes, bias=bias, status=status)
    weight = Weight(stream, len(sizes), width, x.shape[1], x.dtype)
    x, sizes, bias = packed(x), packed(sizes.long()), None if bias is None else packed(bias)
    if not exact and (out := _at_once(reader, x, weight, sizes, bias, status)) is not None:
        return out

    out = x.new_zeros(len(x), width)
    most_fused = reader.most_fused(weight.columns) if kernels_for(x) is None else 0
    with torch.autocast(x.device.type, enabled=False):
        for group, rows in chosen_groups(sizes, len(x)):
            its_bias = None if bias is None else bias[group]
            if exact:
                matrix = _panels.whole(reader, weight, group, status)
                out[rows] = functional.linear(x[rows], matrix, its_bias)
            elif rows.stop - rows.start <= most_fused and width * weight.columns:
                alone = torch.zeros_like(sizes)
                alone[group] = rows.stop - rows.start
                out[rows] = reader.fused(x[rows], stream, width, alone, bias)
            else:
                _panels.product(reader, x[rows], weight, group, its_bias, out[rows], status)
    return out
