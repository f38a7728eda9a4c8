"""Gives transformers a folder's tensors as the plain folder would, and compresses each in turn."""

import contextlib
import dataclasses
import functools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import torch
from transformers import modeling_utils
from transformers.integrations import is_deepspeed_zero3_enabled
from transformers.integrations.accelerate import get_device

from hans_npu._layers.model import adopt, compressed_parameter
from hans_npu._layers.places import usage_in
from hans_npu._layers.skew import copy_skewed, skew_at, skew_of
from hans_npu.compressed import CompressedTensor, decompress
from hans_npu.files import UnsupportedFileError, _format, _header, load_file, safe_open
from hans_npu.files._source import Source
from hans_npu.integrations.transformers._conversions import EachValue, with_steps
from hans_npu.integrations.transformers._model import place_of
from hans_npu.integrations.transformers._quantizer import HansQuantizer

_RESTORE = "load a copy made by 'hans-npu decompress' or hans_npu.restored()"


class CompressedFiles(contextlib.ExitStack):
    """A checkpoint's files, open, by the names of their tensors.

    Our reader serves plain ones too: it leaves none of a file's pages resident.
    """

    def __init__(self, paths: Iterable[str]) -> None:
        super().__init__()
        self.by_tensor: dict[str, safe_open] = {}
        with contextlib.ExitStack() as opened:
            for path in paths:
                file = opened.enter_context(safe_open(path))
                self.by_tensor |= dict.fromkeys(file.offset_keys(), file)
            self.push(opened.pop_all())


def read_state(
    original: Callable[..., Any],
    checkpoint_file: Any,
    map_location: Any = "cpu",
    *args: Any,
    **kwargs: Any,
) -> Any:
    """Where a config has no dtype, transformers reads it off a file's tensors."""
    if not _is_compressed(checkpoint_file):
        return original(checkpoint_file, map_location, *args, **kwargs)
    if str(map_location) != "meta":
        return load_file(checkpoint_file, map_location)
    with safe_open(checkpoint_file) as file:
        slices = {name: file.get_slice(name) for name in sorted(file.offset_keys())}
    return {
        name: torch.empty(each.get_shape(), dtype=_header.DTYPES[each.get_dtype()], device="meta")
        for name, each in slices.items()
    }


def load_weights(
    original: Callable[..., Any],
    model: Any,
    state_dict: Mapping[str, Any] | None,
    checkpoint_files: list[str] | None,
    load_config: Any,
    *args: Any,
    **kwargs: Any,
) -> Any:
    def load(state: Mapping[str, Any] | None, **changes: Any) -> Any:
        changed = dataclasses.replace(load_config, **changes)
        return original(model, state, checkpoint_files, changed, *args, **kwargs)

    paths = checkpoint_files if state_dict is None and checkpoint_files else []
    theirs, ours = load_config.hf_quantizer, None
    if isinstance(theirs, HansQuantizer):
        theirs, ours = None, theirs
    elif not any(map(_is_compressed, paths)):
        return original(model, state_dict, checkpoint_files, load_config, *args, **kwargs)
    elif theirs is None:
        # The config of a part of a model, such as CLIP's vision tower, has no mark.
        ours = HansQuantizer.for_folder({})
    if getattr(model, "_hf_peft_config_loaded", False):
        ours = None  # These are an adapter's weights.
    _require_supported(load_config, ours)

    if not all(str(path).endswith(".safetensors") for path in paths):
        read = functools.partial(
            modeling_utils.load_state_dict, weights_only=load_config.weights_only
        )
        state_dict, paths = {k: x for path in paths for k, x in read(path).items()}, []
    with CompressedFiles(paths) as files:
        if ours is None or load_config.device_mesh is not None:
            slices = {name: file.get_slice(name) for name, file in files.by_tensor.items()}
            return load(state_dict or slices, hf_quantizer=theirs)
        loader = _Loader(model, ours, load_config.device_map)
        # With no dtype, transformers asks for one only where the model keeps a weight in fp32.
        info, *rest = load(
            loader.entries(files, state_dict or {}),
            hf_quantizer=loader,
            dtype=None,
            weight_mapping=with_steps(load_config.weight_mapping or [], EachValue(loader.unpacked)),
        )
    loader.finish(info)
    return info, *rest


def _is_compressed(path: Any) -> bool:
    """A file that we cannot parse is left to transformers, as it would be without us."""
    if not os.fspath(path).endswith(".safetensors"):
        return False
    with contextlib.suppress(ValueError, OSError), Source(path) as source:
        return _format.is_compressed(_header.read(source))
    return False


def _require_supported(load_config: Any, ours: HansQuantizer | None) -> None:
    if "disk" in (load_config.device_map or {}).values():
        raise ValueError(
            "compressed weights cannot be offloaded to a disk: give the CPU more of max_memory, "
            f"or {_RESTORE}"
        )
    if is_deepspeed_zero3_enabled():
        raise ValueError(f"DeepSpeed's ZeRO-3 cannot partition compressed weights: {_RESTORE}")
    if load_config.device_mesh is not None and ours is not None and ours.was_requested:
        raise ValueError(
            "transformers cannot shard compressed weights: use a device_map, or leave out the "
            "HansConfig, and each rank will hold its part uncompressed"
        )


@dataclasses.dataclass
class _Entry:
    """A checkpoint's tensor, read when transformers indexes it, and neither decoded nor moved."""

    read: Callable[[], tuple[torch.Tensor | CompressedTensor, int]]
    values: Any = None
    skew: int = 0  # What it would have if it were mapped from the plain file.
    dtype: torch.dtype | None = None

    def __getitem__(self, _whole: Any) -> "_Entry":
        return _Entry(self.read, *self.read())

    def to(self, device: Any = None, dtype: torch.dtype | None = None) -> "_Entry":
        return dataclasses.replace(self, dtype=dtype)


class _Loader:
    """To transformers, a quantizer that quantizes every tensor as it loads.

    So it reads one tensor at a time, and hands over each parameter just before it sets it.
    """

    pre_quantized = False

    def __init__(self, model: Any, quantizer: HansQuantizer, device_map: Any) -> None:
        self.quantization_config = quantizer.quantization_config
        self.param_element_size = quantizer.param_element_size
        self._model, self._quantizer = model, quantizer
        self._device_map = device_map or {"": "cpu"}
        self._expected = model.state_dict()
        self._mismatched: list[tuple[str, torch.Size, torch.Size]] = []
        self._error: Exception | None = None
        self._stored_codec: str | None = None

    def param_needs_quantization(self, *_: Any, **__: Any) -> bool:
        return True

    def get_quantize_ops(self) -> "_Loader":
        return self

    def entries(self, files: CompressedFiles, tensors: Mapping[str, Any]) -> dict[str, _Entry]:
        def read(name: str) -> tuple[torch.Tensor | CompressedTensor, int]:
            if self._error:
                raise self._error
            if name in tensors:
                return tensors[name], skew_of(tensors[name])
            file = files.by_tensor[name]
            values = file.get_compressed(name) if file.is_compressed else file.get_tensor(name)
            self._stored_codec = getattr(values, "codec", None)
            return values, skew_at(file._plain_offset(name), values.dtype)

        return {
            name: _Entry(functools.partial(read, name)) for name in [*files.by_tensor, *tensors]
        }

    def unpacked(self, entry: _Entry, name: str) -> torch.Tensor:
        """For a conversion that merges or splits it."""
        with self._keeping_errors():
            # transformers holds the entries until the whole step is over.
            values, entry.values = entry.values, None
            return _plain(values).to(entry.dtype or self._expected[name].dtype)

    def convert(self, input_dict: Mapping[str, Any], **_: Any) -> dict[str, torch.Tensor]:
        results = {}
        with self._keeping_errors():
            for name, given in input_dict.items():
                entry = given[0] if isinstance(given, list) else given
                values = entry.values if isinstance(entry, _Entry) else entry
                if name not in self._expected:
                    results[name] = _plain(values)
                elif values.shape != self._expected[name].shape and not name.endswith("_state"):
                    self._mismatched.append((name, values.shape, self._expected[name].shape))
                elif isinstance(entry, _Entry):
                    results[name] = self._placed(name, *self._cast(name, entry))
                else:
                    results[name] = self._placed(name, values, skew_of(values))
        return results

    def finish(self, info: Any) -> None:
        if self._error:
            raise self._error
        for mismatch in self._mismatched:
            info.missing_keys.discard(mismatch[0])
            info.mismatched_keys.add(mismatch)
        self._model._weight_conversions = with_steps(self._model._weight_conversions)
        self._quantizer.mark(self._model)
        adopt(self._model)

    def _cast(self, name: str, entry: _Entry) -> tuple[torch.Tensor | CompressedTensor, int]:
        values, dtype = entry.values, entry.dtype or self._expected[name].dtype
        if values.dtype == dtype:
            return values, entry.skew
        is_quantized = values.dtype.itemsize == 1 or not values.dtype.is_floating_point
        if is_quantized and self._quantizer.compresses(self._model, name):
            raise UnsupportedFileError(
                f"weight {name!r} is quantized to {values.dtype}, but the config names no method "
                "that transformers could load it with: serve the folder with vLLM"
            )
        return _plain(values).to(dtype), 0

    def _placed(self, name: str, values: torch.Tensor | CompressedTensor, skew: int) -> Any:
        """It is compressed on the host, so that only the result travels to its device."""
        device = get_device(self._device_map, name)
        if self._quantizer.compresses(self._model, name):
            module, exact = place_of(self._model, name).module, self.quantization_config.exact
            codec = self._quantizer.codec or ("flat" if self._stored_codec == "flat" else "dense")
            weight = compressed_parameter(values, usage_in(module, exact, True, skew), codec)
            if weight is not None:
                return torch.nn.Parameter(weight.to(device), requires_grad=False)
        values = _plain(values)
        return (values if skew_of(values) == skew else copy_skewed(values, skew)).to(device)

    @contextlib.contextmanager
    def _keeping_errors(self) -> Iterator[None]:
        """transformers only logs an error in a conversion, and goes on to the next tensor."""
        try:
            yield
        except Exception as error:
            self._error = self._error or error
            raise


def _plain(values: torch.Tensor | CompressedTensor) -> torch.Tensor:
    return decompress(values) if isinstance(values, CompressedTensor) else values
