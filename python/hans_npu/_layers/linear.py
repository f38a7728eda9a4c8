"""A linear layer's product, straight from a compressed weight. See docs/linear.md."""

import torch
from torch.nn import functional

from hans_npu._codecs import codec_named
from hans_npu._runtime.eager import is_constant_on_cpu, nothing_is_watching
from hans_npu._runtime.status import checked_status, needs_own_status
from hans_npu.compressed import CompressedTensor
from hans_npu.ops._groups import chosen_groups, require_groups


def linear(
    x: torch.Tensor,
    weight: CompressedTensor,
    bias: torch.Tensor | None = None,
    exact: bool = False,
    *,
    status: torch.Tensor | None = None,
) -> torch.Tensor:
    """Compute `F.linear(x, weight, bias)` straight from a compressed weight.

    Derivatives flow to `x` and `bias`.

    Args:
        x: The input, of shape (..., in_features) and of the weight's dtype.
        weight: A compressed matrix of shape (out_features, in_features).
        bias: A tensor of shape (out_features,) and of the weight's dtype.
        exact: Decode the whole weight and let torch multiply, which gives torch's bits. The default
            is faster, and sums in another order.
        status: One int32 on the NPU, which a kernel makes non-zero if the weight is damaged.
            Without it, the call waits for the device to find that out.

    Returns:
        A tensor of shape (..., out_features).

    Raises:
        ValueError: The shapes, dtypes or devices do not match.
        CorruptDataError: The decoder found the weight damaged.
    """
    return Product(weight, exact)(x, bias, status)


class Product:
    """`linear` for a weight that is checked once. Its payload may be replaced or move."""

    __slots__ = ("_bias_shape", "_columns", "_fuses", "_reader", "exact", "stored")

    def __init__(self, stored: CompressedTensor, exact: bool) -> None:
        _require_compressed(stored)
        if len(stored.shape) != 2:
            raise ValueError(
                f"cannot multiply by a weight of shape {tuple(stored.shape)}: "
                "it needs (out_features, in_features)"
            )
        self.stored, self.exact = stored, exact
        self._reader = codec_named(stored.codec).reader(stored)
        self._bias_shape, self._columns = stored.shape[:1], stored.shape[1]
        self._fuses = not exact and 0 not in stored.shape

    def __reduce__(self) -> tuple[type, tuple[CompressedTensor, bool]]:
        return Product, (self.stored, self.exact)

    def __call__(
        self, x: torch.Tensor, bias: torch.Tensor | None = None, status: torch.Tensor | None = None
    ) -> torch.Tensor:
        stored, reader, columns = self.stored, self._reader, self._columns
        if (
            self._fuses
            and reader is not None
            and status is None
            and nothing_is_watching()
            and is_constant_on_cpu(x, stored.dtype)
            and x.shape[-1:] == (columns,)
            and x.numel() <= reader.most_fused(columns) * columns
            and (
                bias is None
                or (is_constant_on_cpu(bias, stored.dtype) and bias.shape == self._bias_shape)
            )
        ):
            return reader.fused(x, stored.payload, self._bias_shape[0], None, bias)
        return self._by_operator(x, bias, status)

    def _by_operator(
        self, x: torch.Tensor, bias: torch.Tensor | None, status: torch.Tensor | None
    ) -> torch.Tensor:
        weight = self.stored
        if x.dim() == 0 or x.shape[-1] != self._columns:
            raise ValueError(
                f"cannot multiply x of shape {tuple(x.shape)} by a weight of shape "
                f"{tuple(weight.shape)}: it needs (..., in_features) and "
                "(out_features, in_features)"
            )
        operands = _as_dtype_of(weight, x, bias)
        if operands is None or self._reader is None:
            return functional.linear(x, _rows(weight, range(weight.shape[0]), status), bias)
        operator = getattr(torch.ops.hans, f"{self._reader.codec}_linear").default
        arguments = operands[0], weight.payload, weight.shape[0], operands[1], self.exact
        if not needs_own_status(weight.payload, status):
            return operator(*arguments, status=status)
        with checked_status(weight.payload) as status:
            return operator(*arguments, status=status)


def grouped_linear(
    x: torch.Tensor,
    weight: CompressedTensor,
    group_sizes: torch.Tensor,
    bias: torch.Tensor | None = None,
    exact: bool = False,
    status: torch.Tensor | None = None,
) -> torch.Tensor:
    """Multiply each group of rows by its own compressed matrix, as a mixture of experts does.

    Args:
        x: The input, of shape (rows, in_features), with the groups' rows one after another.
        weight: A compressed tensor of shape (groups, out_features, in_features).
        group_sizes: How many rows each group has, as int32 or int64 on `x`'s device. The matrix of
            an empty group is not read.
        bias: A tensor of shape (groups, out_features).
        exact: As for `linear`.
        status: As for `linear`. A kernel also sets it for bad group sizes.

    Returns:
        A tensor of shape (rows, out_features). Any rows after the last group are zeros.

    Raises:
        ValueError: The shapes do not match, a size is negative, or the sizes exceed the rows.
        CorruptDataError: The decoder found the weight damaged, or a kernel found a bad size.
    """
    _require_compressed(weight)
    require_groups(x, group_sizes)
    if len(weight.shape) != 3 or (len(group_sizes), x.shape[1]) != weight.shape[::2]:
        raise ValueError(
            f"cannot multiply x of shape {tuple(x.shape)} in {len(group_sizes)} groups by a weight "
            f"of shape {tuple(weight.shape)}: it needs (groups, out_features, in_features)"
        )
    reader, width = codec_named(weight.codec).reader(weight), weight.shape[1]
    if (
        reader is not None
        and not exact
        and status is None
        and nothing_is_watching()
        and 0 not in weight.shape
        and is_constant_on_cpu(x, weight.dtype)
        and is_constant_on_cpu(group_sizes, torch.int64)
        and len(x) <= reader.most_fused(x.shape[1])
        and (
            bias is None
            or (is_constant_on_cpu(bias, weight.dtype) and bias.shape == weight.shape[:2])
        )
    ):
        return reader.fused(x, weight.payload, width, group_sizes, bias)

    operands = _as_dtype_of(weight, x, bias)
    if operands is None or reader is None:
        return _group_by_group(x, weight, group_sizes, bias, status)
    operator = getattr(torch.ops.hans, f"{reader.codec}_grouped_linear").default
    arguments = operands[0], weight.payload, width, group_sizes, operands[1], exact
    if not needs_own_status(weight.payload, status):
        return operator(*arguments, status=status)
    with checked_status(weight.payload) as status:
        return operator(*arguments, status=status)


def _group_by_group(
    x: torch.Tensor,
    weight: CompressedTensor,
    sizes: torch.Tensor,
    bias: torch.Tensor | None,
    status: torch.Tensor | None,
) -> torch.Tensor:
    if bias is not None and bias.shape != weight.shape[:2]:
        raise ValueError(f"bias must have shape {tuple(weight.shape[:2])}, not {tuple(bias.shape)}")
    # Of the dtype that autocast gives the others.
    parts = [functional.linear(x[:0], x.new_empty(weight.shape[1:]))]
    for group, rows in chosen_groups(sizes, len(x)):
        matrix = _rows(weight, range(group, group + 1), status)[0]
        parts.append(functional.linear(x[rows], matrix, None if bias is None else bias[group]))
    out = torch.cat(parts)
    return functional.pad(out, (0, 0, 0, len(x) - len(out)))


def _require_compressed(weight: object) -> None:
    if not isinstance(weight, CompressedTensor):
        raise TypeError(f"weight must be a CompressedTensor, not {type(weight).__name__}")


def _as_dtype_of(
    weight: CompressedTensor, x: torch.Tensor, bias: torch.Tensor | None
) -> tuple[torch.Tensor, torch.Tensor | None] | None:
    """x and the bias, after autocast. None if that wants a dtype other than the weight's."""
    device_type = "cpu" if x.is_cpu else x.device.type
    if not torch.is_autocast_enabled(device_type):
        if x.dtype != weight.dtype:
            raise ValueError(f"x must be {weight.dtype} like the weight, not {x.dtype}")
        return x, bias
    if torch.get_autocast_dtype(device_type) != weight.dtype:
        return None
    return x.to(weight.dtype), None if bias is None else bias.to(weight.dtype)


def _rows(weight: CompressedTensor, rows: range, status: torch.Tensor | None) -> torch.Tensor:
    return codec_named(weight.codec).decode_rows(weight, rows, status)
