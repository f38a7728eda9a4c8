"""The delta codec's operators. Neither reads back from a device. See docs/updates.md."""

import torch

from hans_npu import _core
from hans_npu._runtime.backend import kernels_for
from hans_npu._runtime.errors import WrongBaseError
from hans_npu._runtime.memory import packed, require_disjoint, require_row_major
from hans_npu.ops import _delta_batches, _delta_kernels
from hans_npu.ops._delta_batches import Change, stream_bound
from hans_npu.ops._dense_layout import layout_of
from hans_npu.ops._library import (
    define,
    mark_not_differentiable,
    mark_written,
    require_status,
    require_usable,
)
from hans_npu.ops.dense import require_bytes


def _new_stream(x: torch.Tensor, base: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    layout_of(x.dtype)
    if base.shape != x.shape or base.dtype != x.dtype:
        raise ValueError(
            f"base must be {x.dtype} of shape {tuple(x.shape)}, "
            f"not {base.dtype} of shape {tuple(base.shape)}"
        )
    stream = x.new_zeros(stream_bound(x.numel() * x.dtype.itemsize), dtype=torch.uint8)
    return stream, x.new_empty((), dtype=torch.int64)


def _encode(x: torch.Tensor, base: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Code the changes from `base` to `x`, even where a dense stream of `x` would be smaller.

    `stream` is a little larger than `x`, and `size` says how many of its bytes are used.
    """
    require_usable(x=x, base=base)
    stream, size = _new_stream(x, base)
    x, base = packed(x), packed(base)
    if backend := kernels_for(x):
        size.copy_(_delta_kernels.encode(backend, x, base, stream)[0])
    else:
        (used,), _ = _delta_batches.encode([x], [base], room=lambda _: [stream.numpy()])
        size.fill_(len(used))
    return stream, size


def _check_apply(
    base: torch.Tensor, stream: torch.Tensor, *, status: torch.Tensor | None = None
) -> None:
    layout_of(base.dtype)
    require_bytes("stream", stream)
    require_status(status)


def _apply(base: torch.Tensor, stream: torch.Tensor, *, status: torch.Tensor | None = None) -> None:
    """Check a delta stream, cut to its size, and apply it in place to the contiguous `base`.

    If the stream is damaged or the base is wrong, nothing is written.
    """
    _check_apply(base, stream, status=status)
    require_usable(base=base, stream=stream, status=status)
    require_row_major("base", base)
    written = {"base": base} | ({} if status is None else {"status": status})
    require_disjoint(written, {"stream": stream})
    change = Change(stream, base, base)
    if backend := kernels_for(base):
        _delta_kernels.decode(backend, _core.DeltaTask.CHECK_AND_APPLY, *change, status)
    elif _delta_batches.check([change]) == [_core.DELTA_WRONG_BASE]:
        raise WrongBaseError.about("base")
    else:
        _delta_batches.apply([change])
    mark_written(base, status)


define("delta_encode(Tensor x, Tensor base) -> (Tensor stream, Tensor size)", _encode, _new_stream)
define(
    "delta_apply(Tensor(a!) base, Tensor stream, *, Tensor(b!)? status=None) -> ()",
    _apply,
    _check_apply,
)
mark_not_differentiable("delta_encode", "delta_apply")
