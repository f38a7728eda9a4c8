"""`compress_model` and its undo. See docs/serving.md."""

import collections
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import torch
from torch import nn

from hans_npu import _core
from hans_npu._codecs import DEFAULT, codec_named
from hans_npu._layers import step
from hans_npu._layers.contents import require_codec
from hans_npu._layers.places import Place, is_skipped, obstacle, tied_places, usage_in
from hans_npu._layers.skew import copy_skewed, skew_of
from hans_npu._layers.weight import CompressedWeight, Usage
from hans_npu._runtime.pickles import set_state
from hans_npu.compressed import CompressedTensor


@dataclass
class ModelReport:
    """What `compress_model` did. Print it for a summary.

    Each parameter appears once, and a tied one under its first name.

    Attributes:
        compressed: The names of the weights that are now compressed.
        skipped: The reason why each other parameter was left as it was, by name.
        original_bytes: The size of all parameters, uncompressed.
        nbytes: The size of all parameters now.
        fell_back: The reason why a weight uses "dense" and not the codec asked for, by name.
    """

    compressed: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    original_bytes: int = 0
    nbytes: int = 0
    fell_back: dict[str, str] = field(default_factory=dict)

    __setstate__ = set_state

    @property
    def ratio(self) -> float:
        """`nbytes` as a fraction of `original_bytes`."""
        return self.nbytes / self.original_bytes if self.original_bytes else 1.0

    def __str__(self) -> str:
        total = (
            f"Compressed {len(self.compressed)} weights. All parameters: "
            f"{self.original_bytes / 1e6:.1f} MB -> {self.nbytes / 1e6:.1f} MB ({self.ratio:.3f})"
        )
        fell_back = _by_reason(f"Used {DEFAULT.name} for", self.fell_back)
        return "\n".join([total, *fell_back, *_by_reason("Skipped", self.skipped)])


def _by_reason(verb: str, reasons: dict[str, str]) -> Iterator[str]:
    examples = {reason: name for name, reason in reversed(reasons.items())}
    for reason, count in collections.Counter(reasons.values()).items():
        yield f"{verb} {count}, such as {examples[reason]}: {reason}"


def compress_model(
    model: nn.Module, exact: bool = False, skip: Collection[str] = (), codec: str = "dense"
) -> ModelReport:
    """Compress and freeze a model's weights in place. The model is then called as before.

    It takes the bf16, fp16 and fp32 weights of `Linear`, `Embedding` and `Conv1D` layers, and of
    fused experts. Call it again to change `exact` or `codec`.

    Args:
        model: Any torch module.
        exact: Keep every bit of the model's results. The default is faster, and sums products in
            another order.
        skip: Shell patterns for the names of modules or parameters to leave as they are.
        codec: "dense" is the smaller, and "flat" the faster.

    Returns:
        A `ModelReport` of what was compressed and what was skipped.
    """
    _require_module(model)
    require_codec(codec)
    report, skip = ModelReport(), skip if isinstance(skip, str) else list(skip)
    # A parameter made in inference mode could never again take part in a backward pass.
    with torch.inference_mode(False):
        for places in tied_places(model):
            name, size = places[0].name, _nbytes(places[0].parameter)
            skipped = is_skipped((place.name for place in places), skip)
            reason = "matches skip" if skipped else _compress(places, exact, codec)
            kept = places[0].parameter
            report.original_bytes += size
            report.nbytes += kept.stored.nbytes if isinstance(kept, CompressedWeight) else size
            if reason is not None:
                report.skipped[name] = reason
                continue
            report.compressed.append(name)
            if isinstance(kept, CompressedWeight) and kept.stored.codec != codec:
                fault = "would not shrink it" if codec_named(codec).takes(kept.dtype) else None
                report.fell_back[name] = f"{codec} {fault or f'does not take {kept.dtype}'}"
        if report.compressed:
            adopt(model)
    return report


def decompress_model(model: nn.Module) -> None:
    """Undo `compress_model` in place, restoring the bits, the ties and `requires_grad`."""
    _require_module(model)
    wholes: dict[int, torch.Tensor] = {}  # Parameters that are views of one weight remain so.
    with torch.inference_mode(False):
        for places in tied_places(model):
            weight = places[0].parameter
            if isinstance(weight, CompressedWeight):
                if (key := id(weight.stored)) not in wholes:
                    wholes[key] = weight.whole()
                trainable = weight.requires_grad or weight.usage.was_trainable
                _replace(places, nn.Parameter(weight.within(wholes[key]), trainable))
    for module in model.modules():
        step.unwatch(module)
        # from_pretrained leaves a mark on the model, which its quantizer takes off again.
        if unmark := getattr(vars(module).get("hf_quantizer"), "on_decompressed", None):
            unmark(module)


def compressed_parameter(
    values: torch.Tensor | CompressedTensor, usage: Usage, codec: str
) -> nn.Parameter | None:
    """A frozen weight in `codec` or, if that saves nothing, in dense. None if neither does."""
    for name in dict.fromkeys((codec, DEFAULT.name)):
        weight = CompressedWeight.of(values, usage, name)
        if weight.stored.nbytes < weight.nbytes:
            return nn.Parameter(weight, requires_grad=False)
    return None


def adopt(model: nn.Module) -> None:
    """Finish a model whose weights a loader has compressed itself, as `compress_model` would.

    It adds the hooks `begin_step` and `end_step`, and frees what the plain weights left behind.
    """
    # The children too, since wrappers such as PEFT's call the model's `forward` past its hooks.
    for module in (model, *model.children()):
        if next(module.children(), None) is not None:
            step.watch(module)
    # One small tensor in a mapped checkpoint would keep all the pages that were read resident.
    for places in tied_places(model):
        kept = places[0].parameter
        if _is_ordinary(kept) and kept.is_cpu and not kept.untyped_storage().resizable():
            copy = copy_skewed(kept, skew_of(kept))
            for place in places:
                place.parameter.data = copy
    _core.return_free_memory()  # Or malloc keeps the plain weights' pages.


def _compress(places: list[Place], exact: bool, codec: str) -> str | None:
    """Returns the reason if it leaves the parameter as it is."""
    layer = next((place for place in places if obstacle(place) is None), None)
    if layer is None:
        return obstacle(places[0])
    old = layer.parameter
    if old.device.type not in ("cpu", "npu"):
        return f"is on {old.device.type}"
    if exact and not old.is_contiguous() and not isinstance(old, CompressedWeight):
        return "not contiguous, and a decoded copy would give other bits"
    before = old.usage if isinstance(old, CompressedWeight) else Usage(skew=skew_of(old))
    usage = usage_in(layer.module, exact, before.was_trainable or old.requires_grad, before.skew)
    new = compressed_parameter(old, usage, codec)
    if new is None and isinstance(old, CompressedWeight):
        new = nn.Parameter(CompressedWeight.of(old, usage, DEFAULT.name), requires_grad=False)
    if new is None:
        return "would not shrink"
    _replace(places, new)
    return None


def _replace(places: list[Place], parameter: nn.Parameter) -> None:
    # transformers initialises again a weight that lacks this mark.
    if getattr(places[0].parameter, "_is_hf_initialized", False):
        parameter._is_hf_initialized = True  # type: ignore[attr-defined]
    for place in places:
        setattr(place.module, place.attribute, parameter)


def _is_ordinary(x: torch.Tensor) -> bool:
    return type(x) is nn.Parameter and x.layout == torch.strided


def _nbytes(x: torch.Tensor) -> int:
    return 0 if nn.parameter.is_lazy(x) else x.numel() * x.element_size()


def _require_module(model: object) -> None:
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
