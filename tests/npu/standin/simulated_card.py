"""A pytest plugin that lets the suite's NPU cases run over the stand-in runtime.

Tensors, views, devices and dispatch are torch_npu's own. Its memory is the host's here, so torch's
CPU operators take the place of CANN's and the simulator runs the kernels. This finds host code that
mishandles a device tensor, or gives an operator what CANN's does not take.
"""

import ctypes
import os
import threading
import warnings

import torch
import torch_npu  # noqa: F401
from operator_limits import require_supported
from torch.utils._pytree import tree_map
from torch.utils.weak import WeakTensorKeyDictionary

import hans_npu
from hans_npu._runtime import device as _device

hans_npu.__path__.append(os.environ["STANDIN_MODULES"])

# These touch no data, so torch_npu's own versions work.
KEPT = ("empty", "new_empty", "set_", "resize_", "record_stream", "is_", "_pin", "_reshape_alias")
READS_BACK = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


RUNTIME = ctypes.CDLL("libascendcl.so")
RECORDED = []  # Graphs call these, so they must outlive them.


def record(work):
    """Adds `work` to the graph that is being captured, as if it were a kernel."""
    RECORDED.append(ctypes.CFUNCTYPE(None)(work))
    stream, none = ctypes.c_void_p(torch.npu.current_stream().npu_stream), ctypes.c_size_t(0)
    launch = RUNTIME.aclrtLaunchKernelWithHostArgs
    assert launch(RECORDED[-1], 1, stream, None, None, none, None, none) == 0


def on_host(value):
    """A CPU tensor over the same memory."""
    if isinstance(value, torch.device):
        return torch.device("cpu")
    if not isinstance(value, torch.Tensor) or value.device.type != "npu":
        return value
    held = value.untyped_storage()
    storage = torch._C._construct_storage_from_data_pointer(
        held.data_ptr(), torch.device("cpu"), held.nbytes()
    )
    alias = torch.empty(0, dtype=value.dtype, device="cpu")
    alias.set_(storage, value.storage_offset(), value.shape, value.stride())
    torch._C._set_conj(alias, value.is_conj())
    torch._C._set_neg(alias, value.is_neg())
    return alias


def host_version(operator):
    mixes_devices = operator.__name__.startswith(("copy_", "_copy", "index"))

    def run(*args, **kwargs):
        require_supported(operator, args, kwargs)
        given, devices = {}, set()

        def lend(value):
            alias = on_host(value)
            if isinstance(value, torch.Tensor):
                if value.numel() == 0 and value is kwargs.get("out"):
                    alias = torch.empty(0, dtype=value.dtype)  # One that can grow.
                given[id(alias)] = value
                if value.dim() > 0 or not value.is_cpu:
                    devices.add(value.device)
            elif isinstance(value, torch.device):
                devices.add(value)
            return alias

        def bring_back(result):
            if not isinstance(result, torch.Tensor):
                return result
            back = given.get(id(result))
            if back is None:
                device = next(device for device in devices if device.type == "npu")
                back = torch.empty_strided(
                    result.shape, result.stride(), dtype=result.dtype, device=device
                )
            elif back.shape == result.shape:
                return back
            on_host(back.resize_(result.shape) if back.shape != result.shape else back).copy_(
                result
            )
            return back

        host_args, host_kwargs = tree_map(lend, (args, kwargs))
        if len({device.type for device in devices}) > 1 and not mixes_devices:
            raise RuntimeError(f"{operator} was given tensors on {devices}")
        if torch.npu.is_current_stream_capturing():
            if len({device.type for device in devices}) > 1 or READS_BACK & set(operator.tags):
                raise RuntimeError(f"{operator} waits for the device, which a graph cannot")
            if operator._schema.is_mutable:
                record(lambda: operator(*host_args, **host_kwargs))
                return kwargs.get("out", args[0])
            result = bring_back(operator(*host_args, **host_kwargs))  # For its shape.
            place = on_host(result)
            record(lambda: place.copy_(operator(*host_args, **host_kwargs)))
            return result
        if operator is torch.ops.aten.copy_.default and len(devices) > 1:
            to, source = host_args[:2]
            if to.dtype == source.dtype == torch.bool:  # A transfer keeps bytes other than 0 and 1.
                to.view(torch.uint8).copy_(source.view(torch.uint8))
                return args[0]
        return tree_map(bring_back, operator(*host_args, **host_kwargs))

    return run


def replace_operators():
    library = torch.library.Library("aten", "IMPL")
    for qualified in torch._C._dispatch_get_registrations_for_dispatch_key("PrivateUse1"):
        namespace, _, name = qualified.partition("::")
        packet, _, overload = name.partition(".")
        if namespace != "aten" or name.startswith(KEPT):
            continue
        if overload not in getattr(getattr(torch.ops.aten, packet, None), "_overload_names", ()):
            continue  # torch_npu also registers kernels for operators that torch lacks.
        operator = getattr(getattr(torch.ops.aten, packet), overload or "default")
        if packet == "_to_copy":  # The general version, which is empty and copy_.
            library.impl(name, general_version(operator), "PrivateUse1")
        elif not operator.is_view and torch.Tag.inplace_view not in operator.tags:
            library.impl(name, host_version(operator), "PrivateUse1")
    return library


def general_version(operator):
    key = torch._C.DispatchKey.CompositeExplicitAutograd
    return lambda *args, **kwargs: operator._op_dk(key, *args, **kwargs)


class Card(threading.local):
    """The simulator follows a workspace from one launch to the next by the tensor's identity."""

    def __init__(self):
        self.simulations, self.aliases = {}, WeakTensorKeyDictionary()

    def alias_of(self, buffer):
        if buffer is None:
            return None
        alias = self.aliases.get(buffer)
        if alias is None or (alias.data_ptr(), alias.shape) != (buffer.data_ptr(), buffer.shape):
            alias = self.aliases[buffer] = on_host(buffer)
        return alias


CARD = Card()


def launch_on_simulator(self, launch, *buffers):
    assert all(buffer is None or buffer.device.type == "npu" for buffer in buffers)
    self.require_cores(launch)
    aliases = [CARD.alias_of(buffer) for buffer in buffers]

    def run():
        with hans_npu.simulate(soc=self.soc) as fresh:
            CARD.simulations.setdefault(self.soc, fresh).launch(launch, *aliases)

    if torch.npu.is_current_stream_capturing():
        record(run)
    else:
        run()


def pytest_collection_modifyitems(items):
    def uses_npu(item):
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        return "npu" in map(parameters.get, ("backend", "kernel_backend", "npu_backend"))

    items[:] = filter(uses_npu, items)


with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # That kernels are being replaced.
    LIBRARY = replace_operators()
_device.NpuBackend.launch = launch_on_simulator
# The stand-in also builds the module for CANN's cpu mode, which no build for a card has.
hans_npu.cann.run_mode = lambda: "npu"
