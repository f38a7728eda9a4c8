"""Every torch operator on a compressed weight: it gives what a plain tensor gives, or refuses."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._C import DispatchKey, _dispatch_has_kernel_for_dispatch_key
from torch.utils import _pytree as pytree

from hans_npu._layers import contents, loans, weight_products
from hans_npu._runtime.memory import Encoded, has_memory, is_lazy, is_strided
from hans_npu.compressed import CompressedTensor
from hans_npu.ops.dense_linear import DTYPES

aten = torch.ops.aten
Operator = torch._ops.OpOverload
Handler = Callable[..., Any]

# Their schemas say what they write, and they have finished when they return.
_TRUSTED_NAMESPACES = ("aten", "prims", "hans")
# Views that their schemas do not declare.
_UNSAFE_VIEWS = (aten.unsafe_split, aten.unsafe_split_with_sizes, aten._unsafe_view)


def run(func: Operator, args: Any, kwargs: Any) -> Any:
    shortcut, handler = _handlers(func)
    if shortcut and (result := shortcut(func, *args, **kwargs)) is not None:
        return result
    return handler(func, *args, **kwargs)


@functools.cache
def _handlers(func: Operator) -> tuple[Handler | None, Handler]:
    """One that may decline by returning None, and one that does not."""
    name = func.name()
    shortcut = weight_products.BY_NAME.get(name) or _SHORTCUTS.get(func)
    if _is_composite(name):
        return shortcut, _in_parts
    if torch.Tag.inplace_view in func.tags or func.overloadpacket is aten.set_data:
        return shortcut, _refuse
    if func.is_view or func.overloadpacket in _UNSAFE_VIEWS:
        return shortcut, _view
    # Batch norm updates its running statistics without declaring it.
    if func.namespace not in _TRUSTED_NAMESPACES or "batch_norm" in name:
        return shortcut, _on_loan
    return shortcut, _on_decoded


def _is_composite(name: str) -> bool:
    """Inference mode passes on such operators, `to` and `linear` among them, undivided."""
    if not torch._C._dispatch_has_kernel(name):
        return False
    has = functools.partial(_dispatch_has_kernel_for_dispatch_key, name)
    return has(DispatchKey.CompositeImplicitAutograd) and not has(DispatchKey.CPU)


def _in_parts(func: Operator, *args: Any, **kwargs: Any) -> Any:
    if any(isinstance(x, torch.Tensor) and not is_strided(x) for x in args):
        return _on_decoded(func, *args, **kwargs)  # Its layout may have a kernel of its own.
    # Not `decompose`, which prefers the compiler's Python versions, whose bits can differ.
    return func._op_dk(DispatchKey.CompositeImplicitAutograd, *args, **kwargs)


def _refuse(func: Operator, *_: Any, **__: Any) -> Any:
    raise RuntimeError(
        f"{func} cannot reshape a compressed weight or share its memory: decompress it first"
    )


def _geometry(x: torch.Tensor) -> tuple[Any, ...]:
    return tuple(x.shape), x.stride(), int(x.storage_offset())


def _view(func: Operator, weight: Any, *args: Any, **kwargs: Any) -> Any:
    if not isinstance(weight, Encoded):
        return _on_decoded(func, weight, *args, **kwargs)
    ours: Any = weight
    shape = contents.shape_of(ours._stored, ours.usage.transposed)
    whole = torch.empty(shape, dtype=ours._stored.dtype, device="meta")

    def wrap(view: torch.Tensor) -> torch.Tensor:
        if is_lazy(view) or not is_strided(view):
            _refuse(func)
        part = _geometry(view)
        is_whole = view.dtype == whole.dtype and part == _geometry(whole)
        return ours.viewed(None if is_whole else part, view.dtype)

    views = func(ours.within(whole), *args, **kwargs)
    return wrap(views) if isinstance(views, torch.Tensor) else [wrap(view) for view in views]


def _detach(func: Operator, weight: Any) -> torch.Tensor:
    return weight.viewed(weight.part, weight.dtype)


def _is_set_to(func: Operator, a: Any, b: Any) -> bool:
    both = isinstance(a, Encoded) and isinstance(b, Encoded)
    return both and a._stored is b._stored and _geometry(a) == _geometry(b)


def _converted(
    func: Operator, weight: Any, dtype: Any = None, device: Any = None, **options: Any
) -> torch.Tensor | None:
    """What `Module.to` needs: a whole weight stays compressed on another device or as a float."""
    dtype, device, stored = dtype or weight.dtype, device or weight.device, weight.stored
    if weight.part is not None or not has_memory(stored.payload):
        return None
    if device.type not in ("cpu", "npu") or dtype not in DTYPES or options.get("pin_memory"):
        return None
    if options.get("layout") not in (None, torch.strided):
        return None
    if options.get("memory_format") not in (None, torch.preserve_format, torch.contiguous_format):
        return None
    if dtype != stored.dtype:
        stored = contents.encode(contents.decode(stored, False).to(dtype), False, stored.codec)
    with torch.inference_mode(False):
        # A payload never changes, so copies can have the same one, unless that makes them shared.
        payload = stored.payload.to(
            device, non_blocking=options.get("non_blocking", False), copy=contents.is_shared(stored)
        )
    moved = CompressedTensor(payload, stored.shape, dtype, stored.codec)
    copy = type(weight)(moved, weight.usage._replace(skew=0))
    copy._borrowed = None if weight._borrowed is None else []
    return copy


def _weights_in(tree: Any) -> list[Any]:
    return [x for x in pytree.tree_leaves(tree) if isinstance(x, Encoded)]


def _written(func: Operator, args: Any, kwargs: Any) -> list[Any]:
    arguments = func._schema.arguments
    named = {argument.name: value for argument, value in zip(arguments, args, strict=False)}
    weights = _weights_in([(named | kwargs).get(a.name) for a in arguments if a.is_write])
    for weight in weights:
        contents.require_writable(weight._stored)
    return weights


def _call(func: Operator, args: Any, kwargs: Any, wholes: dict[Any, torch.Tensor]) -> Any:
    """Call it on views of `wholes`, and on decoded copies of any other weights."""
    plain = {
        id(x): (x, x.within(wholes[x._stored]) if x._stored in wholes else x.decoded())
        for x in _weights_in((args, kwargs))
    }
    before = [_geometry(values) for _, values in plain.values()]
    args, kwargs = pytree.tree_map_only(Encoded, lambda x: plain[id(x)][1], (args, kwargs))
    result = func(*args, **kwargs)
    if before != [_geometry(values) for _, values in plain.values()]:
        _refuse(func)  # It resized its `out`.
    weights = {id(values): x for x, values in plain.values()}
    return pytree.tree_map_only(torch.Tensor, lambda x: weights.get(id(x), x), result)


def _on_decoded(func: Operator, *args: Any, **kwargs: Any) -> Any:
    written = {x._stored: x for x in _written(func, args, kwargs)}
    # These can read a view's storage outside the view.
    reaching = _weights_in(args) if "as_strided" in func.name() else []
    # Threads that write different rows each store the whole, and would undo one another's work.
    with loans.lock if written else contextlib.nullcontext():
        wholes = {x._stored: x.whole() for x in (*written.values(), *reaching)}
        result = _call(func, args, kwargs, wholes)
        for stored, weight in written.items():
            loans.write(stored, weight.usage.transposed, wholes[stored])
    return result


def _on_loan(func: Operator, *args: Any, **kwargs: Any) -> Any:
    """For an operator that may write any argument, even after it returns, as a collective does."""
    weights = _weights_in((args, kwargs))
    if not all(has_memory(x._stored.payload) for x in weights):
        return _on_decoded(func, *args, **kwargs)
    _written(func, args, kwargs)
    wholes = {x._stored: loans.borrow(x._stored, x.usage.transposed) for x in weights}
    result = _call(func, args, kwargs, wholes)
    if func.namespace == "c10d" and not weights[0].is_cpu:
        # A device's work does not hold its tensors. Waiting for it only orders the streams.
        for work in pytree.tree_leaves(result):
            if isinstance(work, torch.ScriptObject):
                torch.distributed.Work.unbox(work).wait()
    for stored in wholes:
        loans.settle(stored)  # Here, where a refusal reaches the caller.
    return result


_SHORTCUTS: dict[Operator, Handler] = {
    aten.detach.default: _detach,
    aten.detach_.default: lambda func, weight: weight,
    aten.is_set_to.default: _is_set_to,
    aten._to_copy.default: _converted,
}


def _can_be_data_of(keys: torch.DispatchKeySet, tensor: torch.Tensor, data: torch.Tensor) -> bool:
    """`plain.data = weight` asks nothing of the subclass, and would leave `plain` no memory."""
    if isinstance(data, Encoded) and not isinstance(tensor, Encoded):
        raise RuntimeError(
            "a compressed weight cannot be the data of a plain tensor: assign its clone(), "
            "or replace the parameter with it"
        )
    return _torchs_check.call_boxed(keys, tensor, data)


# This key is met only by subclasses and under dispatch modes, so plain tensors never come here.
_CHECK, _KEY = aten._has_compatible_shallow_copy_type.default, "PythonTLSSnapshot"
_torchs_check: Any = torch.library.get_kernel(_CHECK, _KEY)
_library = torch.library.Library("aten", "IMPL")
_library.impl(_CHECK, _can_be_data_of, _KEY, with_keyset=True)
