"""How large the buffers of a HANS stream must be, and how much of them a stream uses."""

from typing import NamedTuple

import torch

from hans_npu import _core
from hans_npu._runtime.memory import require_storage, span
from hans_npu.ops._hans_arguments import checked_cores, require_contiguous, require_dtype


class BufferSizes(NamedTuple):
    """The bytes to allocate for each buffer of a HANS stream.

    Attributes:
        mantissa: For the bytes that are stored as they are.
        fixed: For the header and the packed top bytes.
        var: For the top bytes that do not fit in `fixed`.
    """

    mantissa: int
    fixed: int
    var: int


class UsedBytes(NamedTuple):
    """The bytes that a HANS stream really holds.

    Attributes:
        fixed: Those in `fixed`, which can be cut to this size if it was written with `reshuff`.
        var: Those in `var`, which can always be cut to this size.
    """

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
    """Return the `BufferSizes` that hold the HANS stream of any values, with any `pdf`.

    Args:
        numel: The number of values.
        dtype: bfloat16, float16 or float32.
        reshuff: What the encoder will be given as `reshuff`.
        cores: What the encoder will be given as `cores`. Without it, the sizes suit every chip.
        fixed_bytes: A size of your own for `fixed`. `var` is then the most that can spill from it.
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
    """Read the header in `fixed`, and return the stream's `UsedBytes`. It waits for the device."""
    require_contiguous(fixed=fixed)
    require_storage("fixed", fixed)
    header = fixed.detach().view(-1)[: _core.HANS_HEADER_BYTES // fixed.itemsize].cpu()
    return UsedBytes(*_core.hans_used_bytes(span(header)))
