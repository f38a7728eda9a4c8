"""Every public attribute of Tensor, on a compressed weight and views of it, beside a plain twin."""

import contextlib
import inspect

import pytest
import torch

from weight_twins import outcome, twins

pytestmark = pytest.mark.filterwarnings("ignore")
SIDE = 4
OPERATORS = [
    name
    for name in {*vars(torch.Tensor), *vars(torch._C.TensorBase)}
    if name.startswith("__") and callable(getattr(torch.Tensor, name))
]
# They give an address, a storage, text or unset memory, or are Python's own. See test_exits.py.
ELSEWHERE = {
    *("data_ptr", "const_data_ptr", "storage", "untyped_storage", "storage_type", "new_empty"),
    *("new_empty_strided", "new", "share_memory_", "register_hook", "type"),
    *("__dlpack__", "__reduce_ex__", "__repr__", "__format__", "__hash__", "__dir__", "__new__"),
    *("__init__", "__class__", "__torch_function__", "__torch_dispatch__", "__setstate__"),
}
NAMES = sorted({n for n in dir(torch.Tensor) if n[0] != "_"}.union(OPERATORS) - ELSEWHERE)
# They change its shape or storage, or walk its memory in native code.
REFUSED = {
    *("apply_", "map_", "map2_", "as_strided_", "resize_", "resize_as_", "set_", "squeeze_"),
    *("swapaxes_", "swapdims_", "t_", "transpose_", "unsqueeze_"),
}
# Of plain tensors: a view of another dtype takes on the inference mode around it, and `index` of
# a scalar never returns.
QUIRKS = {("bits", "is_inference"), ("one value", "index")}


def arguments_for(x):
    """Enough kinds that nearly every method takes one."""
    other = torch.linspace(0.5, 2, x.numel(), dtype=x.dtype).view(x.shape)
    vector, index = other.flatten()[:SIDE], torch.arange(SIDE).flip(0)
    square = index.expand(SIDE, SIDE)
    return [
        *[(), (other,), (0,), (1,), (2,), (0.5,), (0, 1), (-1,), (-1, 2), ([0, 1],), (x.shape,)],
        *[(other, other), (other, 0.5), (vector,), (vector, vector), (other, vector)],
        *[(other > 1,), (other > 1, 2.0), (other > 1, other), (index,), (index, vector)],
        *[(0, index), (0, index, other), (0, index, 2.0), (0, square), (0, square, other)],
        *[(0, square, other, "sum"), (0, index, other, "prod"), ((index,), other), (0, 1, 2)],
        *[(torch.int16,), (torch.float64,), ("cpu",), ((2, 2), (1, 2)), (x.shape, 2.0), ({},)],
        *[(0, (2, 2)), (vector, 0, 1), (other[None], other[None]), (other, other, other)],
        *[(lambda a: -a,), (other, lambda a, b: b), (other, other, lambda a, b, c: c)],
    ]


def use(name, x, arguments):
    if not callable(attribute := getattr(x, name)):
        return attribute
    result = attribute(*(a.clone() if isinstance(a, torch.Tensor) else a for a in arguments))
    return list(result) if inspect.isgenerator(result) or name == "__iter__" else result


CASES = {
    "whole": ((SIDE, SIDE), torch.float32, "dense", False, lambda w: w),
    "flat window": ((9, 64), torch.bfloat16, "flat", False, lambda w: w[2:6, 1:9:2]),
    "transposed expert": ((3, SIDE, SIDE), torch.float32, "dense", True, lambda w: w[1]),
    "bits": ((SIDE, SIDE), torch.bfloat16, "dense", False, lambda w: w.view(torch.int16)),
    "one value": ((SIDE, SIDE), torch.float32, "dense", False, lambda w: w[1, 2]),
}


@pytest.mark.parametrize(
    ("case", "mode"),
    [
        ("whole", contextlib.nullcontext),
        *(
            pytest.param(case, mode, marks=pytest.mark.slow)
            for case in CASES
            for mode in (torch.no_grad, torch.inference_mode)
        ),
    ],
)
def test_every_method_gives_what_a_plain_tensor_gives_or_refuses(case, mode):
    shape, dtype, codec, transposed, view = CASES[case]
    values = torch.rand(shape, generator=torch.Generator().manual_seed(0)).add(0.1).to(dtype)
    seen, candidates = {"same": set(), "refused": set()}, arguments_for(view(values))
    wrong = {}
    for name in (name for name in NAMES if (case, name) not in QUIRKS):
        for arguments in _accepted(name, view, values, candidates):
            ours, theirs = twins(values, codec, exact=True, transposed=transposed)
            try:
                with mode():
                    result = outcome(lambda w: use(name, view(w), arguments), [ours], [theirs])  # noqa: B023
            except Exception as error:
                wrong[name] = repr(error)[:300]
                continue
            seen.get(result, set()).add(name)
    assert not wrong, "\n".join(map(str, wrong.items()))
    assert seen["refused"] <= REFUSED
    # The rest need another dtype, layout or device.
    assert len(seen["same"]) > len(NAMES) * (0.8 if case == "whole" else 0.5)


def _accepted(name, view, values, candidates, most=3):
    found = 0
    for arguments in candidates:
        try:
            use(name, view(values.clone()), arguments)
        except Exception:
            continue
        found += 1
        yield arguments
        if found == most or (found and not callable(getattr(torch.Tensor, name))):
            return
