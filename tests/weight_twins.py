"""Does the same thing to a compressed weight and to a plain twin, and compares all that follows."""

import re
import warnings

import numpy as np
import torch
from torch.utils import _pytree as pytree

from hans_npu.weight import CompressedWeight, Usage

# Ours, and torch's for native code that asks for the memory itself.
REFUSAL = re.compile("compressed weight|Cannot access data pointer|tensor subclass")


def twins(values, codec="dense", **usage):
    return CompressedWeight.of(values, Usage(**usage), codec), values.detach().clone()


def _comparable(x):
    x = x.decoded() if isinstance(x, CompressedWeight) else x.to_dense()
    return x.cfloat() if x.dtype == torch.chalf else x


def assert_same(ours, theirs, exact=True):
    for a, b in zip(pytree.tree_leaves(ours), pytree.tree_leaves(theirs), strict=True):
        if isinstance(b, np.ndarray):
            assert (a.dtype, a.shape, a.tobytes()) == (b.dtype, b.shape, b.tobytes())
        elif isinstance(b, torch.Tensor):
            assert (a.shape, a.dtype, a.requires_grad) == (b.shape, b.dtype, b.requires_grad)
            a, b, tolerance = _comparable(a), _comparable(b), 0 if exact else 0.05
            if not b.is_meta and not torch.equal(a, b):
                torch.testing.assert_close(a, b, rtol=tolerance, atol=tolerance, equal_nan=True)
        else:
            assert a == b or (a != a and b != b), (a, b)


def outcome(call, ours, theirs, exact=True):
    """Gives "invalid" if torch refuses the call, "refused" if only we do, and else "same".

    Each of the two is a list of whole weights. A write to the result must reach them alike.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        before = [x.clone() for x in theirs]
        try:
            torch.manual_seed(0)
            expected = call(*theirs)
        except Exception:
            return "invalid"
        try:
            torch.manual_seed(0)
            actual = call(*ours)
        except (RuntimeError, TypeError) as error:
            assert REFUSAL.search(str(error)), error
            assert_same(ours, before)
            return "refused"
        assert_same(actual, expected, exact)
        assert_same(ours, theirs, exact)
        for a, b in zip(pytree.tree_leaves(actual), pytree.tree_leaves(expected), strict=True):
            if isinstance(b, np.ndarray):
                a[...] = b[...] = 0
            elif isinstance(b, torch.Tensor) and _shares_memory(b, theirs):
                a.detach().zero_(), b.detach().zero_()
        assert_same(ours, theirs, exact)
    return "same"


def _shares_memory(x, others):
    return x.layout == torch.strided and any(torch._C._is_alias_of(x, y) for y in others)
