"""torch's own database of operators and their inputs, with compressed weights for the floats."""

import contextlib
import itertools

import pytest
import torch
from torch.utils import _pytree as pytree

from weight_twins import outcome, twins

pytestmark = pytest.mark.filterwarnings("ignore")
# Their results hold unset memory.
UNSET = ("empty_like", "new_empty", "new_empty_strided")
# For any subclass, torch takes another algorithm for these.
ROUNDED = ("linalg.", "norm")
# In place or with `out`, they change its shape, strides or storage.
REFUSED = {
    *("as_strided", "resize_", "resize_as_", "squeeze", "t", "transpose", "unsqueeze"),
    *("addbmm", "cholesky_inverse", "nn.functional.dropout3d"),
}


def housed(x, number):
    """A weight that holds `x`, and the view of it that is `x`. Half the matrices are whole."""
    if x.dim() in (2, 3) and x.numel() and x.is_contiguous() and number % 2 == 0:
        return x, lambda w: w
    stored = torch.empty(0, dtype=x.dtype).set_(x.untyped_storage())
    house = torch.ones(len(stored) // 64 + 2, 64, dtype=x.dtype)
    house.view(-1)[: len(stored)] = stored
    return house, lambda w: w.as_strided(x.shape, x.stride(), x.storage_offset())


def calls_of(op):
    yield op.op
    if op.inplace_variant:
        yield op.inplace_variant
    if op.supports_out:
        yield lambda x, *args, **kwargs: _into_input(op, x, args, kwargs)


def _into_input(op, x, args, kwargs):
    source = x.new_empty(x.shape).copy_(x)
    if op.op(source, *args, **kwargs).shape != x.shape:
        raise ValueError("the input cannot hold the result")
    return op.op(source, *args, **kwargs, out=x)


def walk(op, dtype, codec, exact, samples, mode):
    """The outcome of each way to call `op` on each sample."""
    torch.manual_seed(0)
    inputs = itertools.islice(op.sample_inputs_func(op, "cpu", dtype, False), samples)
    for number, sample in enumerate(inputs):
        leaves, tree = pytree.tree_flatten(((sample.input, *sample.args), sample.kwargs))
        houses = {
            at: housed(x.detach(), number)
            for at, x in enumerate(leaves)
            if isinstance(x, torch.Tensor) and x.dtype == dtype and x.layout == torch.strided
        }
        for function in calls_of(op) if houses else ():

            def call(*weights, function=function, leaves=leaves, tree=tree, houses=houses):
                given = [x.clone() if isinstance(x, torch.Tensor) else x for x in leaves]
                for (at, (_, view)), weight in zip(houses.items(), weights, strict=True):
                    given[at] = view(weight)
                args, kwargs = pytree.tree_unflatten(given, tree)
                return function(*args, **kwargs)

            usage = {"exact": exact, "transposed": number % 4 == 2}
            ours, theirs = zip(*(twins(x, codec, **usage) for x, _ in houses.values()), strict=True)
            with mode():
                yield outcome(call, ours, theirs, exact and not op.name.startswith(ROUNDED))


@pytest.mark.parametrize(
    ("dtype", "codec", "exact", "samples", "mode"),
    [
        pytest.param(torch.float32, "dense", True, 1, contextlib.nullcontext),
        pytest.param(torch.float32, "dense", False, 8, torch.no_grad, marks=pytest.mark.slow),
        pytest.param(torch.bfloat16, "flat", True, 8, torch.inference_mode, marks=pytest.mark.slow),
    ],
)
def test_every_operator_gives_what_plain_tensors_give_or_refuses(
    dtype, codec, exact, samples, mode
):
    # Importing it forbids setting torch.backends' flags, unless that is undone.
    with torch.backends.__allow_nonbracketed_mutation():
        from torch.testing._internal.common_methods_invocations import op_db

    same, refused, wrong = set(), set(), {}
    for op in op_db:
        if op.name in UNSET or dtype not in op.supported_dtypes("cpu"):
            continue
        try:
            outcomes = set(walk(op, dtype, codec, exact, samples, mode))
        except Exception as error:
            wrong[op.name] = repr(error)[:300]
            continue
        same |= {op.name} if "same" in outcomes else set()
        refused |= {op.name} if "refused" in outcomes else set()
    assert not wrong, "\n".join(map(str, wrong.items()))
    assert refused <= REFUSED
    assert len(same) > 400
