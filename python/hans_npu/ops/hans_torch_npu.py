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
    """Encode into `out`, which is (pdf, mantissa, fixed, var), and return those tensors.

    With `statistic`, pdf receives the histogram. Without, it is read, and may be stale or zero.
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
    """Decode into `out` and return it.

    Autograd does not see the write, so `out` may be an activation that backward still needs.
    """
    untracked = out if torch.compiler.is_compiling() else out.data
    torch.ops.hans.decode.out(
        pdf, mantissa, fixed, var, bool(reshuff), out=untracked, status=status
    )
    return out
