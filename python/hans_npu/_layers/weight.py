"""A weight that stays compressed inside an unchanged layer. See docs/serving.md."""

import math
import sys
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.compiler import is_dynamo_compiling

from hans_npu._codecs import DEFAULT, codec_for, codec_named
from hans_npu._layers import contents, loans, weight_calls, weight_dispatch
from hans_npu._layers.contents import SERVING_CODECS
from hans_npu._layers.linear import Product
from hans_npu._layers.skew import copy_skewed, skew_at
from hans_npu._runtime.memory import Encoded, address, has_memory, ordinary
from hans_npu.compressed import CompressedTensor, decompress

Geometry = tuple[tuple[int, ...], tuple[int, ...], int]
"""The size, strides and offset of a view into the whole, contiguous weight."""
_LAYER_CALLS = weight_calls.BY_FUNCTION
_DETACH = torch.Tensor.detach
_DYNAMIC_SOURCE = r".*\.hans_payload$"


class Usage(NamedTuple):
    """How a layer uses its `CompressedWeight`.

    Attributes:
        exact: Whether products must keep torch's bits.
        transposed: Whether the stream holds the transpose, as a product needs for a `Conv1D`.
        was_trainable: Whether the plain weight required grad, for `decompress_model` to restore.
        skew: How many bytes past a cache line the plain weight started, on which the last bits of
            an fp32 product depend.
    """

    exact: bool = False
    transposed: bool = False
    was_trainable: bool = False
    skew: int = 0


class CompressedWeight(Encoded):
    """The tensor subclass that `compress_model` puts in place of a weight.

    It is a matrix, or a stack of experts' matrices, and behaves as the plain tensor would. Products
    and look-ups work from the stream. Any other operation decodes what it reads, and encodes again
    what it writes. Views share `stored`, and so see those writes.

    Attributes:
        usage: How its layer uses it.
        part: The `Geometry` of a view, or None for the whole weight in its own dtype.
    """

    _stored: CompressedTensor
    usage: Usage
    part: Geometry | None
    product: Product | None = None  # Prepared by the first call of its layer.
    # Only an entry of a state dict has this list. It shares it with its views.
    _borrowed: list[torch.Tensor] | None = None

    @staticmethod
    def __new__(
        cls: type["CompressedWeight"],
        stored: CompressedTensor | torch.Tensor,
        usage: Usage = Usage(),  # noqa: B008
        part: Geometry | None = None,
        dtype: torch.dtype | None = None,
        *,
        requires_grad: bool = False,
    ) -> Any:
        if isinstance(stored, torch.Tensor):
            # accelerate moves a parameter by calling its class, as if that were Parameter.
            return nn.Parameter(stored, requires_grad)
        _require_weight(stored.shape, stored.codec)
        size, strides, offset = part or (contents.shape_of(stored, usage.transposed), None, None)
        self = torch.Tensor._make_wrapper_subclass(
            *(cls, size, strides, offset),
            dtype=dtype or stored.dtype,
            device=stored.device,
            requires_grad=requires_grad,
            storage_size=stored.numel() * stored.dtype.itemsize,
        )
        # For native code that goes past the dispatcher, which would get a null pointer.
        torch._C._set_throw_on_mutable_data_ptr(self)
        self._stored, self.usage, self.part = stored, usage, part
        return self

    @classmethod
    def of(
        cls, values: torch.Tensor | CompressedTensor, usage: Usage, codec: str | None = None
    ) -> "CompressedWeight":
        """Compress `values`, unless they are already held as `usage` and `codec` need them.

        Without `codec`, compressed values keep their own, if a weight can have it.
        """
        held = values.stored if isinstance(values, CompressedWeight) else values
        had = held.codec if isinstance(held, CompressedTensor) else None
        codec = codec or (had if had in SERVING_CODECS else DEFAULT.name)
        _require_weight(values.shape, codec)
        codec = codec_for(codec_named(codec), values.dtype).name
        if isinstance(values, CompressedWeight):
            fits = values.part is None and values.usage.transposed == usage.transposed
        else:
            fits = not usage.transposed
        if isinstance(held, CompressedTensor) and had == codec and fits:
            if loans.is_lent(held):  # The loan stays behind.
                held = CompressedTensor(held.payload, held.shape, held.dtype, codec)
            return cls(held, usage)
        plain = decompress(values) if isinstance(values, CompressedTensor) else ordinary(values)
        return cls(contents.encode(plain, usage.transposed, codec), usage)

    @property
    def stored(self) -> CompressedTensor:
        """The `CompressedTensor` that holds the whole weight, transposed if `usage` says so."""
        if loans.outstanding:
            loans.settle(self._stored)
        return self._stored

    @property
    def payload(self) -> torch.Tensor:
        """The bytes of `stored`."""
        return self.stored.payload

    def as_stored(self) -> CompressedTensor:
        """Return its values compressed in its own shape, as a file needs them."""
        return CompressedWeight.of(self, Usage()).stored

    def identity(self) -> Hashable:
        """Return a key that tied weights share."""
        return id(self._stored), self.part, self.dtype

    def decoded(self) -> torch.Tensor:
        """Return an ordinary tensor with the same values and strides, in memory of its own."""
        stored, transposed = self.stored, self.usage.transposed
        if self.part is None or self.dtype != stored.dtype:
            return self.within(self.whole())
        size, strides, offset = self.part
        if 0 in size:
            return torch.empty_strided(size, strides, dtype=stored.dtype, device=stored.device)
        last = offset + sum((count - 1) * step for count, step in zip(size, strides, strict=True))
        row = math.prod(contents.shape_of(stored, transposed)[1:])
        rows = range(offset // row, last // row + 1)
        values = self.as_aligned(contents.decode(stored, transposed, rows), rows.start * row)
        return values.as_strided(size, strides, values.storage_offset() + offset % row)

    def whole(self) -> torch.Tensor:
        """Decode all of the weight that this is a view of."""
        return self.as_aligned(contents.decode(self.stored, self.usage.transposed))

    def as_aligned(self, values: torch.Tensor, first: int = 0) -> torch.Tensor:
        """Place decoded values, from value `first` on, so that an exact product keeps its bits."""
        if not (self.usage.exact and values.is_cpu and has_memory(values)):
            return values
        skew = skew_at(self.usage.skew + first * values.itemsize, values.dtype)
        return copy_skewed(values, skew) if skew else values

    def within(self, whole: torch.Tensor) -> torch.Tensor:
        """Return the same view of the plain tensor `whole`."""
        if self.part is None:
            return whole
        if self.dtype != whole.dtype:
            usable = whole.nbytes // self.itemsize * self.itemsize
            whole = whole.view(-1).view(torch.uint8)[:usable].view(self.dtype)
        size, strides, offset = self.part
        return whole.as_strided(size, strides, whole.storage_offset() + offset)

    def viewed(self, part: Geometry | None, dtype: torch.dtype) -> "CompressedWeight":
        """Return another view of the same stream."""
        with torch.inference_mode(self.is_inference()):
            view = CompressedWeight(self._stored, self.usage, part, dtype)
        view._borrowed = self._borrowed
        return view

    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        with torch._C.DisableTorchFunctionSubclass():
            if is_dynamo_compiling():
                return func(*args, **kwargs)
            if func in _LAYER_CALLS and (result := _LAYER_CALLS[func](*args, **kwargs)) is not None:
                return result
            result = func(*args, **kwargs)
            if func is _DETACH and _is_making_state_dict():
                result._borrowed = []
            return result

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, func: torch._ops.OpOverload, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        with torch._C.DisableTorchFunctionSubclass():
            return weight_dispatch.run(func, args, kwargs or {})

    # Compiling

    @property
    def hans_payload(self) -> torch.Tensor:
        """The payload as `torch.compile` sees it: never a view, whose base would be guarded."""
        payload = self.payload
        return payload.detach() if payload._is_view() else payload

    def __tensor_flatten__(self) -> tuple[list[str], Any]:
        # Equal layers have streams of unequal lengths, and would each get a graph of their own.
        # Only this list lets anything inside a parameter have a dynamic size.
        if _DYNAMIC_SOURCE not in (sources := torch.compiler.config.dynamic_sources):
            torch.compiler.config.dynamic_sources = f"{sources},{_DYNAMIC_SOURCE}".lstrip(",")
        stored, usage = self._stored, self.usage
        facts = tuple(stored.shape), stored.dtype, stored.codec, usage.exact, usage.transposed
        return ["hans_payload"], (*facts, self.part, self.dtype)

    @staticmethod
    def __tensor_unflatten__(inner: Any, facts: Any, *_: Any) -> "CompressedWeight":
        stored = CompressedTensor(inner["hans_payload"], *facts[:3])
        return CompressedWeight(stored, Usage(*facts[3:5]), *facts[5:])

    def _stable_hash_for_caching(self) -> str:
        """All that a compiled graph depends on: not the values."""
        facts = self.__tensor_flatten__()[1], self.payload.shape, self.device, self.requires_grad
        return repr(facts)

    # Copies

    @property
    def data(self) -> torch.Tensor:
        """The weight, detached. Assigning a plain tensor to it compresses a copy."""
        return self.detach()

    @data.setter
    def data(self, values: torch.Tensor) -> None:
        if not isinstance(values, CompressedWeight):
            values = CompressedWeight.of(values, self.usage, self._stored.codec)
        usage = self.usage._replace(transposed=values.usage.transposed)
        torch.Tensor.data.__set__(self, values)  # type: ignore[attr-defined]
        self._stored, self.usage, self.part = values._stored, usage, values.part
        self.product = self._borrowed = None

    def _with(self, stored: CompressedTensor) -> "CompressedWeight":
        copy = CompressedWeight(stored, self.usage, self.part, self.dtype)
        if isinstance(self, nn.Parameter):
            return nn.Parameter(copy, self.requires_grad)  # type: ignore[return-value]
        return copy.requires_grad_(self.requires_grad)

    def __copy__(self) -> torch.Tensor:
        return self._with(self._stored)

    def __deepcopy__(self, memo: dict[int, Any]) -> torch.Tensor:
        stored = self.stored
        if id(stored) not in memo:
            with torch.inference_mode(False):
                payload = stored.payload.clone()
            memo[id(stored)] = CompressedTensor(payload, stored.shape, stored.dtype, stored.codec)
        return self._with(memo[id(stored)])

    def __reduce_ex__(self, protocol: Any) -> Any:
        """A model is pickled compressed, and a state dict as tensors that load anywhere."""
        if isinstance(self, nn.Parameter):
            view = () if self.part is None else (self.part, self.dtype)
            return rebuild_parameter, (self.stored, tuple(self.usage), self.requires_grad, *view)
        return self._on_loan().__reduce_ex__(protocol)

    def share_memory_(self) -> "CompressedWeight":
        """Move the payload to shared memory. The weight can then no longer be written."""
        self.payload.share_memory_()
        return self

    def is_shared(self) -> bool:
        """Return whether the payload is in shared memory."""
        return self.payload.is_shared()

    # The ways out of torch

    def _is_entry(self) -> bool:
        return self._borrowed is not None and self.is_cpu and not isinstance(self, nn.Parameter)

    def _borrow(self) -> torch.Tensor:
        whole = loans.borrow(self._stored, self.usage.transposed)
        if self._borrowed is not None and self._is_entry():
            self._borrowed[:] = [whole]
        return whole

    def _on_loan(self) -> torch.Tensor:
        whole = loans.borrow(self._stored, self.usage.transposed)
        return self.within(whole).requires_grad_(self.requires_grad)

    def data_ptr(self) -> Any:
        """Return an object that compares as a pointer does, and decodes only if used as a number.

        An entry of a state dict gives an int for writers such as safetensors to follow, which is
        good while the entry lives.
        """
        offset = int(self.storage_offset()) * self.itemsize
        # accelerate holds the entries that it offloads for good, and only tells them apart.
        # On torch 2.10, transformers checks the alignment of such an entry's experts.
        caller = sys._getframe(1).f_globals.get("__name__", "")
        only_compares = caller.startswith(("accelerate.", "transformers.integrations.moe"))
        if self._is_entry() and not only_compares:
            return address(self._borrow()) + offset
        return loans.Pointer(self._stored, self.usage.transposed, offset)

    const_data_ptr = data_ptr

    def untyped_storage(self) -> torch.UntypedStorage:
        """Return the storage of a plain copy, which shares writes with the weight."""
        if not has_memory(self._stored.payload) or _is_asked_by_a_tracer():
            return super().untyped_storage()
        storage = self._borrow().untyped_storage()
        if not self._is_entry():
            start = loans.Pointer(self._stored, self.usage.transposed, 0)
            storage.data_ptr = lambda: start  # type: ignore[method-assign, assignment, return-value]
        return storage

    def numpy(self, *, force: bool = False) -> Any:
        """Return an array of a plain copy, which shares writes with the weight."""
        return self._on_loan().numpy(force=force)

    def __dlpack__(self, **options: Any) -> Any:
        return self._on_loan().__dlpack__(**options)

    def tolist(self) -> Any:
        """Return the decoded values as nested lists."""
        return self.decoded().tolist()

    # `torch.tensor([weight[0, 0]])` asks for these with `__torch_dispatch__` turned off.
    def __float__(self) -> float:
        return float(self.decoded())

    def __index__(self) -> int:
        return self.decoded().__index__()

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if self.dim() == 0 else object.__format__(self, spec)

    def __repr__(self) -> str:  # type: ignore[override]
        return (
            f"CompressedWeight(shape={tuple(self.shape)}, dtype={self.dtype}, "
            f"device='{self.device}', codec={self._stored.codec!r}, exact={self.usage.exact}, "
            f"nbytes={self._stored.nbytes})"
        )


def rebuild_parameter(
    stored: CompressedTensor, usage: tuple[Any, ...], requires_grad: bool, *view: Any
) -> Any:
    """Make a compressed parameter again. The pickle of a compressed model calls this."""
    return nn.Parameter(CompressedWeight(stored, Usage(*usage), *view), requires_grad)


rebuild_parameter.__module__ = "hans_npu.weight"


def _require_weight(shape: torch.Size, codec: str) -> None:
    contents.require_codec(codec)
    if len(shape) not in (2, 3):
        raise ValueError(
            f"a CompressedWeight is a matrix or a stack of them, not of shape {tuple(shape)}"
        )


def _is_making_state_dict() -> bool:
    """A hook could tell as well, but only for the modules that we are shown."""
    frame = sys._getframe(2)
    while frame.f_code.co_name == "__torch_function__" and frame.f_back:
        frame = frame.f_back
    return frame.f_code.co_name == "_save_to_state_dict"


def _is_asked_by_a_tracer() -> bool:
    """torch's only tell storages apart, so they get the wrapper's own, which has no bytes."""
    caller = sys._getframe(2).f_globals.get("__name__", "")
    return caller.startswith(("torch._", "torch.fx.", "torch.export")) and caller != "torch._tensor"
