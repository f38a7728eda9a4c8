"""torch_npu's two HANS calls, with its arguments, defaults and results."""

from collections.abc import Sequence

import torch


def npu_hans_encode(
    input: torch.Tensor,
    statistic: bool = False,
    reshuff: bool = False,
    *,
    out: Sequence[torch.Tensor],
    cores: int | None = None,
    status: torch.Tensor | None = None,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor]:
    """Encode as `torch_npu.npu_hans_encode` does, with its arguments and defaults.

    Args:
        input: A bf16, fp16 or fp32 tensor.
        statistic: Count the top bytes into `pdf`. Otherwise `pdf` is read, and may be stale or
            zero.
        reshuff: Lay the cores' parts back to back, so that `fixed` can be cut to size.
        out: The buffers `(pdf, mantissa, fixed, var)`. `hans_buffer_sizes` gives their sizes.
        cores: Write the bytes of a chip with this many vector cores.
        status: One int32 on the NPU, which a kernel makes non-zero where the CPU would raise.

    Returns:
        The four tensors of `out`.
    """
    if len(out) != 4:
        raise ValueError(f"out must be (pdf, mantissa, fixed, var), not {len(out)} tensors")
    pdf, mantissa, fixed, var = out
    torch.ops.hans.encode.out(
        input,
        bool(reshuff),
        pdf=pdf,
        mantissa=mantissa,
        fixed=fixed,
        var=var,
        statistic=bool(statistic),
        cores=cores,
        status=status,
    )
    return pdf, mantissa, fixed, var


def npu_hans_decode(
    mantissa: torch.Tensor,
    fixed: torch.Tensor,
    var: torch.Tensor,
    pdf: torch.Tensor,
    reshuff: bool = False,
    *,
    out: torch.Tensor,
    status: torch.Tensor | None = None,
) -> torch.Tensor:
    """Decode into `out` and return it, as `torch_npu.npu_hans_decode` does.

    The four buffers and `reshuff` are the encoder's. Autograd does not see the write, so `out` may
    be an activation that the backward pass still needs. A damaged stream raises `CorruptDataError`
    on the CPU, and makes `status` non-zero on an NPU.
    """
    untracked = out if torch.compiler.is_compiling() else out.data
    torch.ops.hans.decode.out(
        pdf, mantissa, fixed, var, bool(reshuff), out=untracked, status=status
    )
    return out
