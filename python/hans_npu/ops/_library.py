"""Registration and argument checks that all operators share."""

from collections.abc import Callable
from typing import Any

import torch
from torch._subclasses.functional_tensor import FunctionalTensorMode

from hans_npu._runtime.backend import plain
from hans_npu._runtime.memory import require_storage

# Library, not custom_op: a call costs a seventh as much, and the first does not import the
# compiler. In return, an operator bumps the version of what it writes (see mark_written).
_library = torch.library.Library("hans", "FRAGMENT")
_STATUS_AND_RESULT = ", *, Tensor(a!)? status=None) -> Tensor"
# What runs each schema. Its docstring describes the operator in docs/api.md.
OPERATORS: dict[str, Callable[..., Any]] = {}


def define(schema: str, run: Callable[..., Any], fake: Callable[..., Any]) -> None:
    """Add `torch.ops.hans.<name>`; `run` serves every device and picks its backend itself."""
    name = schema.partition("(")[0]
    OPERATORS[schema] = run
    _library.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    _library.impl(name, run, "CompositeExplicitAutograd")
    _library.impl(name, _with_plain_inputs(schema, run), "PrivateUse1")
    torch.library.register_fake(f"hans::{name}", _on_one_device(schema, fake), lib=_library)
    if schema.endswith("-> ()"):
        # torch resolves lazy views only for an operator that returns what it wrote.
        for key in ("Conjugate", "Negative"):
            _library.impl(name, torch.library.fallthrough_kernel, key)
    if schema.endswith(_STATUS_AND_RESULT):
        _trace_without_status(schema, run, fake)


def _trace_without_status(schema: str, run: Callable[..., Any], fake: Callable[..., Any]) -> None:
    """Inductor fails on a single result beside a written argument that is None.

    So such a call is traced as a private twin that has no `status` at all.
    """
    name, _, arguments = schema.removesuffix(_STATUS_AND_RESULT).partition("(")
    twin = "_" + name.replace(".", "_")
    define(f"{twin}({arguments}) -> Tensor", run, fake)

    def functionalize(mode: Any, operator: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if kwargs.get("status") is None:
            operator, kwargs = getattr(torch.ops.hans, twin).default, {}
        return mode.__torch_dispatch__(operator, types, args, kwargs)

    torch.library.register_torch_dispatch(
        f"hans::{name}", FunctionalTensorMode, functionalize, lib=_library
    )


def _on_one_device(schema: str, fake: Callable[..., Any]) -> Callable[..., Any]:
    """One meta tensor among real ones sends a call to the fake, which must not answer it."""
    names = [argument.name for argument in torch._C.parse_schema(schema).arguments]

    def checked(*args: Any, **kwargs: Any) -> Any:
        given = dict(zip(names, args, strict=False)) | kwargs
        _require_one_device(**{k: v for k, v in given.items() if isinstance(v, torch.Tensor)})
        return fake(*args, **kwargs)

    return checked


def mark_not_differentiable(*names: str) -> None:
    """Their results never require grad. Autograd stays on inside them, so they detach to copy."""
    for name in names:
        _library.impl(name, torch.library.fallthrough_kernel, "Autograd")


def _with_plain_inputs(schema: str, run: Callable[..., Any]) -> Callable[..., Any]:
    """Kernels read row-major memory. An output in a private format is refused at its launch."""
    arguments = torch._C.parse_schema(schema).arguments
    names = [argument.name for argument in arguments]
    written = {argument.name for argument in arguments if argument.is_write}

    def convert(name: str, value: Any) -> Any:
        return plain(value) if isinstance(value, torch.Tensor) and name not in written else value

    def run_on_npu(*args: Any, **kwargs: Any) -> Any:
        return run(*map(convert, names, args), **{k: convert(k, v) for k, v in kwargs.items()})

    return run_on_npu


def mark_written(*tensors: torch.Tensor | None) -> None:
    torch.autograd.graph.increment_version([t for t in tensors if t is not None])


def _require_one_device(**tensors: torch.Tensor | None) -> None:
    given = [(name, tensor) for name, tensor in tensors.items() if tensor is not None]
    first, device = given[0][0], given[0][1].device
    for name, tensor in given:
        if tensor.device != device:
            raise ValueError(f"{name} must be on {device} like {first}, not on {tensor.device}")


def require_usable(**tensors: torch.Tensor | None) -> None:
    """Every tensor given is on the first one's device and still has its storage."""
    _require_one_device(**tensors)
    for name, tensor in tensors.items():
        if tensor is not None:
            require_storage(name, tensor)


def require_status(status: torch.Tensor | None) -> None:
    """A kernel cannot raise, so it adds to `status` when it meets bad data, and never clears it."""
    if status is not None and (status.dtype != torch.int32 or status.numel() != 1):
        raise ValueError(
            f"status must be one int32, not {status.dtype} of shape {tuple(status.shape)}"
        )
