"""A weight that stays compressed inside an unchanged layer. See docs/serving.md."""

import weakref
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import torch
from torch.nn import functional
from torch.utils import _pytree as pytree

from hans_npu._layers.linear import linear
from hans_npu._layers.skew import empty_skewed
from hans_npu._layers.step import step_status
from hans_npu._runtime.memory import Encoded, packed
from hans_npu._runtime.status import checked_status
from hans_npu.compressed import CompressedTensor, compress
from hans_npu.ops.dense_linear import DTYPES

aten = torch.ops.aten
# The size, strides and offset of a view into the whole, contiguous weight.
Geometry = tuple[tuple[int, ...], tuple[int, ...], int]


class Usage(NamedTuple):
    exact: bool = False
    transposed: bool = False  # The stream holds the transpose, as `linear` needs for a Conv1D.
    was_trainable: bool = False
    skew: int = 0  # The original's: see _skew.py.


# The decoded copies that `data_ptr` and its like point into, for as long as something holds them.
_exposed: "weakref.WeakKeyDictionary[CompressedTensor, weakref.ref[torch.Tensor]]" = (
    weakref.WeakKeyDictionary()
)


class CompressedWeight(Encoded):
    """A matrix held as a dense stream, which answers as the tensor would.

    `F.linear`, `F.embedding` and `torch.addmm` work from the stream. Any other operation decodes
    what it reads, and encodes again what it writes. Views share `stored`, and so see those writes.
    """

    stored: CompressedTensor
    usage: Usage
    part: Geometry | None

    @staticmethod
    def __new__(
        cls: type["CompressedWeight"],
        stored: CompressedTensor,
        usage: Usage = Usage(),  # noqa: B008
        part: Geometry | None = None,
    ) -> "CompressedWeight":
        if stored.codec != "dense" or stored.ndim != 2:
            raise ValueError(f"a CompressedWeight is a matrix in the dense codec, not {stored}")
        size, strides, offset = part or (stored.shape[:: -1 if usage.transposed else 1], None, None)
        self = torch.Tensor._make_wrapper_subclass(
            cls, size, strides, offset, dtype=stored.dtype, device=stored.device
        )
        self.stored, self.usage, self.part = stored, usage, part
        return self

    @classmethod
    def of(cls, values: torch.Tensor | CompressedTensor, usage: Usage) -> "CompressedWeight":
        """Compress `values`, unless they are already held as `usage` needs them."""
        if isinstance(values, CompressedTensor):
            if values.codec == "dense" and not usage.transposed:
                return cls(values, usage)
            values = values[:]
        if isinstance(values, CompressedWeight):
            if values.part is None and values.usage.transposed == usage.transposed:
                return cls(values.stored, usage)
            values = values.decoded()
        return cls(compress(values.t() if usage.transposed else values), usage)

    @property
    def payload(self) -> torch.Tensor:
        return self.stored.payload

    def decoded(self) -> torch.Tensor:
        """An ordinary tensor with the same values, and memory of its own."""
        if self.part is None or self.usage.transposed:
            return self._within(self._whole())
        size, strides, offset = self.part
        last = sum((count - 1) * stride for count, stride in zip(size, strides, strict=True))
        return self._decode((0 if 0 in size else last + 1,), offset).as_strided(size, strides)

    def identity(self) -> Hashable:
        return id(self.stored), self.part

    def _whole(self) -> torch.Tensor:
        values = self._decode(self.stored.shape, 0)
        return values.t().contiguous() if self.usage.transposed else values

    def _decode(self, shape: tuple[int, ...], first: int) -> torch.Tensor:
        stream, dtype = self.stored.payload, self.stored.dtype
        with checked_status(stream, step_status(stream)) as status:
            return torch.ops.hans.dense_decode(stream, shape, dtype, first, status=status)

    def _within(self, whole: torch.Tensor) -> torch.Tensor:
        return whole if self.part is None else whole.as_strided(*self.part)

    def _store(self, whole: torch.Tensor) -> None:
        self.stored.payload = CompressedWeight.of(whole, self.usage).payload
        _exposed.pop(self.stored, None)

    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        with torch._C.DisableTorchFunctionSubclass():
            if func in _FROM_THE_STREAM:
                result = _FROM_THE_STREAM[func](*args, **(kwargs or {}))
                if result is not None:
                    return result
            return func(*args, **(kwargs or {}))

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, func: torch._ops.OpOverload, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        # Inference mode passes on composite operations, such as `to`, undivided.
        if (result := func.decompose(*args, **kwargs)) is not NotImplemented:
            return result
        if torch.Tag.inplace_view in func.tags:
            raise RuntimeError(f"{func} cannot reshape a compressed weight: decompress it first")
        if func.is_view and func is not aten.view.dtype:
            return _view(func, *args, **kwargs)
        if func is aten._to_copy.default and (result := _converted(*args, **kwargs)) is not None:
            return result
        return _on_decoded(func, args, kwargs)

    def __tensor_flatten__(self) -> tuple[list[str], Any]:
        return ["payload"], (tuple(self.stored.shape), self.stored.dtype, self.usage, self.part)

    @staticmethod
    def __tensor_unflatten__(inner: Any, facts: Any, *_: Any) -> "CompressedWeight":
        shape, dtype, usage, part = facts
        return CompressedWeight(CompressedTensor(inner["payload"], shape, dtype), usage, part)

    def _stable_hash_for_caching(self) -> str:
        """All that a compiled graph depends on: not the values."""
        facts = self.__tensor_flatten__()[1], self.payload.shape, self.device, self.requires_grad
        return repr(facts)

    @property
    def data(self) -> torch.Tensor:
        return self.detach()

    @data.setter
    def data(self, values: torch.Tensor) -> None:
        new = CompressedWeight.of(values, self.usage)
        torch.Tensor.data.__set__(self, new)  # type: ignore[attr-defined]
        self.stored, self.part = new.stored, None

    def __deepcopy__(self, memo: dict[int, Any]) -> torch.Tensor:
        if id(self.stored) not in memo:
            stored = self.stored
            memo[id(stored)] = CompressedTensor(stored.payload.clone(), stored.shape, stored.dtype)
        copy = CompressedWeight(memo[id(self.stored)], self.usage, self.part)
        return torch.nn.Parameter(copy, self.requires_grad) if self._is_parameter() else copy

    def __reduce_ex__(self, protocol: Any) -> Any:
        """A model is pickled compressed, and a state dict as tensors that load anywhere."""
        if self._is_parameter():
            return _parameter, (self.stored, tuple(self.usage), self.requires_grad)
        return self._exposed().__reduce_ex__(protocol)

    # Writers such as safetensors read the memory of a state dict's entries, so an entry decodes
    # itself for them. A parameter must not, or the copy would last as long as the model.
    def data_ptr(self) -> int:
        return (self._exposed() if self._may_expose() else self.payload).data_ptr()

    def untyped_storage(self) -> torch.UntypedStorage:
        if self._may_expose():
            return self._exposed().untyped_storage()
        return super().untyped_storage()

    def _is_parameter(self) -> bool:
        return isinstance(self, torch.nn.Parameter)

    def _may_expose(self) -> bool:
        return not self._is_parameter() and type(self.payload) is torch.Tensor

    def _exposed(self) -> torch.Tensor:
        whole = _exposed[self.stored]() if self.stored in _exposed else None
        self._kept = packed(self._whole()) if whole is None else whole
        _exposed[self.stored] = weakref.ref(self._kept)
        return self._within(self._kept)

    def share_memory_(self) -> "CompressedWeight":
        self.payload.share_memory_()
        return self

    def is_shared(self) -> bool:
        return self.payload.is_shared()

    def numpy(self, *, force: bool = False) -> Any:
        return self.decoded().numpy(force=force)

    def tolist(self) -> Any:
        return self.decoded().tolist()

    def __repr__(self) -> str:  # type: ignore[override]
        return (
            f"CompressedWeight(shape={tuple(self.shape)}, dtype={self.dtype}, "
            f"device='{self.device}', exact={self.usage.exact}, nbytes={self.stored.nbytes})"
        )


def _parameter(stored: CompressedTensor, usage: tuple[Any, ...], requires_grad: bool) -> Any:
    return torch.nn.Parameter(CompressedWeight(stored, Usage(*usage)), requires_grad)


def _streams(weight: Any) -> bool:
    """Whether this is a whole compressed weight that needs no gradient of its own."""
    return (
        isinstance(weight, CompressedWeight)
        and weight.part is None
        and not (weight.requires_grad and torch.is_grad_enabled())
    )


def _is_skewed(weight: CompressedWeight) -> bool:
    usage = weight.usage
    return usage.exact and usage.skew != 0 and weight.is_cpu and not torch.compiler.is_compiling()


def _like_the_original(weight: CompressedWeight) -> torch.Tensor:
    if not _is_skewed(weight):
        return weight.decoded()
    values = empty_skewed(weight.shape, weight.dtype, weight.usage.skew)
    torch.ops.hans.dense_decode.out(weight.payload, out=values)
    return values


def _linear(input: Any, weight: Any, bias: Any = None) -> torch.Tensor | None:
    if not _streams(weight) or weight.usage.transposed or isinstance(input, CompressedWeight):
        return None
    stored, exact = weight.stored, weight.usage.exact
    # Not for a batch under autograd, which would hold the copy, and whose GEMM repacks the weight.
    skewed = _is_skewed(weight) and (input.shape[:-1].numel() == 1 or not torch.is_grad_enabled())
    if skewed or (exact and not input.is_contiguous() and not torch.compiler.is_compiling()):
        # For a strided input, torch picks its kernel by whether the weight requires grad.
        values = _like_the_original(weight).requires_grad_(weight.usage.was_trainable)
        needed = input.requires_grad or (bias is not None and bias.requires_grad)
        with torch.set_grad_enabled(needed and torch.is_grad_enabled()):
            return functional.linear(input, values, bias)
    return linear(input, stored, bias, exact, status=step_status(stored.payload))


def _addmm(input: Any, mat1: Any, mat2: Any, **options: Any) -> torch.Tensor | None:
    if not _streams(mat2) or isinstance(mat1, CompressedWeight):
        return None
    stored = mat2.stored
    if options or not mat2.usage.transposed or mat1.dim() != 2 or input.shape != stored.shape[:1]:
        return torch.addmm(input, mat1, _like_the_original(mat2), **options)
    return linear(mat1, stored, input, status=step_status(stored.payload))


def _embedding(
    input: Any, weight: Any, padding_idx: Any = None, max_norm: Any = None, *_: Any, **__: Any
) -> torch.Tensor | None:
    if not _streams(weight) or weight.usage.transposed or max_norm is not None:
        return None
    stream, shape, dtype = weight.stored.payload, weight.stored.shape, weight.stored.dtype
    with checked_status(stream, step_status(stream)) as status:
        return torch.ops.hans.dense_gather(stream, shape, dtype, input, status=status)


# Each returns None for a call that it leaves to torch.
_FROM_THE_STREAM: dict[Any, Callable[..., torch.Tensor | None]] = {
    functional.linear: _linear,
    functional.embedding: _embedding,
    torch.addmm: _addmm,
}


def _view(func: Callable[..., Any], weight: CompressedWeight, *args: Any, **kwargs: Any) -> Any:
    def wrap(part: Geometry | None) -> CompressedWeight:
        with torch.inference_mode(weight.is_inference()):
            return CompressedWeight(weight.stored, weight.usage, part)

    def geometry(view: torch.Tensor) -> Geometry:
        return tuple(view.shape), view.stride(), int(view.storage_offset())

    if func is aten.detach.default:
        return wrap(weight.part)
    shape = weight.stored.shape[:: -1 if weight.usage.transposed else 1]
    whole = torch.empty(shape, dtype=weight.dtype, device="meta")
    return pytree.tree_map(
        lambda view: wrap(None if geometry(view) == geometry(whole) else geometry(view)),
        func(weight._within(whole), *args, **kwargs),
    )


def _converted(
    weight: CompressedWeight, dtype: Any = None, device: Any = None, **options: Any
) -> CompressedWeight | None:
    """What `Module.to` needs: a whole weight stays compressed on another device or as a float."""
    dtype, device = dtype or weight.dtype, device or weight.device
    traced = type(weight.payload) is not torch.Tensor
    if weight.part is not None or traced or device.type == "meta" or dtype not in DTYPES:
        return None
    stored, usage = weight.stored, weight.usage._replace(skew=0)
    if dtype != stored.dtype:
        stored = compress(stored[:].to(dtype))
    payload = stored.payload.to(device, non_blocking=options.get("non_blocking", False))
    return CompressedWeight(CompressedTensor(payload, stored.shape, dtype), usage)


def _on_decoded(func: torch._ops.OpOverload, args: Any, kwargs: Any) -> Any:
    arguments = func._schema.arguments
    named = {argument.name: value for argument, value in zip(arguments, args, strict=False)}
    targets = [(named | kwargs).get(a.name) for a in arguments if a.is_write]
    written = {x.stored: x for x in pytree.tree_leaves(targets) if isinstance(x, CompressedWeight)}
    wholes = {stored: weight._whole() for stored, weight in written.items()}

    def plain(weight: CompressedWeight) -> torch.Tensor:
        if weight.stored in wholes:
            return weight._within(wholes[weight.stored])
        return weight.decoded()

    args, kwargs = pytree.tree_map_only(CompressedWeight, plain, (args, kwargs))
    result = func(*args, **kwargs)
    for stored, weight in written.items():
        weight._store(wholes[stored])
    return result
