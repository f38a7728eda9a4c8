"""How large the buffers of a HANS stream must be, and how much of them a stream uses."""

from typing import NamedTuple

import torch

from hans_npu import _core
from hans_npu._runtime.memory import require_storage, span
from hans_npu.ops._hans_arguments import checked_cores, require_contiguous, require_dtype


class BufferSizes(NamedTuple):
    mantissa: int
    fixed: int
    var: int


class UsedBytes(NamedTuple):
    fixed: int
    var: int


def hans_buffer_sizes(
    numel: int,
    dtype: torch.dtype,
    *,
    reshuff: bool = True,
    cores: int | None = None,
    fixed_bytes: int | None = None,
) -> BufferSizes:
    """Bytes that hold the stream of any `numel` values, whatever the pdf.

    Without `cores`, they are enough on every chip. Give `fixed_bytes` to choose that size
    yourself and learn the most that can then spill to `var`.
    """
    require_dtype("dtype", dtype)
    for name, size in (("numel", numel), ("fixed_bytes", fixed_bytes or 0)):
        if not 0 <= size < 2**63:
            raise ValueError(f"{name} must be from 0 to 2**63 - 1, not {size}")
    sizes = _core.hans_worst_case_sizes(
        numel, dtype.itemsize, reshuff, checked_cores(cores), fixed_bytes
    )
    return BufferSizes(*sizes)


def hans_used_bytes(fixed: torch.Tensor) -> UsedBytes:
    """The bytes that a stream holds in `fixed` and in `var`. This waits for the device.

    `var` can be cut to its figure. So can `fixed`, if it was written with `reshuff`.
    """
    require_contiguous(fixed=fixed)
    require_storage("fixed", fixed)
    header = fixed.detach().view(-1)[: _core.HANS_HEADER_BYTES // fixed.itemsize].cpu()
    return UsedBytes(*_core.hans_used_bytes(span(header)))
