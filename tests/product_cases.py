"""What a product that only sums in another order may give."""

import torch
from torch.nn import functional as F


def in_float64(x, weight, bias=None):
    return F.linear(x.double(), weight.double(), None if bias is None else bias.double())


def assert_within_a_rounding(result, exact, sizes):
    """Of a sum in fp32, in whatever order. `sizes` is the sum of the terms' magnitudes."""
    info = torch.finfo(result.dtype)
    allowed = (exact.abs() + info.tiny) * info.eps / 2 + sizes * 2.0**-20
    assert result.shape == exact.shape
    assert ((result.cpu().double() - exact).abs() <= allowed).all()


def assert_only_reordered(result, x, weight, bias=None):
    assert result.dtype == x.dtype
    sizes = in_float64(x.abs(), weight.abs(), None if bias is None else bias.abs())
    assert_within_a_rounding(result, in_float64(x, weight, bias), sizes)
