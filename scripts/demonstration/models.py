"""Finds the model, and what can be done with it."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
import transformers

import hans_npu
from demonstration.report import tell
from hans_npu.files._listing import list_model
from hans_npu_cli import hub

DEFAULT, DEFAULT_BASE = "HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM2-135M"
MOST_TIMED_BYTES = 1 << 30
Tensors = dict[str, torch.Tensor]


class CannotGenerateError(Exception):
    pass


@dataclass
class TextGenerator:
    folder: Path
    architecture: Any
    tokenizer: Any

    def load(self, folder: Path | None = None, **options: Any) -> Any:
        return self.architecture.from_pretrained(folder or self.folder, **options)


def link_into(work: Path, name: str, base_name: str | None) -> tuple[Path, Path | None]:
    """The model and its base, if it has one, as short paths relative to `work`."""
    if not (model := _find(name)):
        tell("The hub is out of reach, so this is a GENERATED model of random weights.")
        return _generate(work), None
    original = _link(work, "original", name, model)
    base_name = base_name or (DEFAULT_BASE if name == DEFAULT else None)
    if base_name and (base := _find(base_name)):
        return original, _link(work, "base", base_name, base)
    return original, None


def _find(name: str) -> Path | None:
    try:
        path = hub.resolve(name)
        path.stat()
        return path
    except (OSError, hans_npu.files.UnsupportedFileError) as error:
        if not isinstance(error, ConnectionError) and name not in (DEFAULT, DEFAULT_BASE):
            sys.exit(f"{name}: {error.strerror}" if isinstance(error, OSError) else str(error))
        tell(str(error))
        return None


def _link(work: Path, role: str, name: str, target: Path) -> Path:
    link = Path(role if target.is_dir() else role + target.suffix)
    (work / link).symlink_to(target.absolute())
    tell(f"'{link}' is {name}")
    return link


def _generate(work: Path) -> Path:
    generator = torch.Generator().manual_seed(0)
    weights = {
        f"layers.{layer}.weight": (torch.randn(1536, 576, generator=generator) / 50).bfloat16()
        for layer in range(24)
    }
    (work / "generated").mkdir()
    safetensors.torch.save_file(weights, work / "generated" / "model.safetensors")
    return Path("generated")


def some_tensors(model: Path) -> Tensors:
    listing, tensors, room = list_model(model), {}, MOST_TIMED_BYTES
    for shard in sorted(listing.weights):
        with hans_npu.safe_open(listing.root / shard) as file:
            for name in file.offset_keys():
                try:
                    x = file.get_tensor(name)
                except hans_npu.files.UnsupportedFileError:
                    continue  # A dtype that torch lacks.
                if x.numel():
                    tensors[name] = x
                if (room := room - x.nbytes) <= 0:
                    return tensors
    return tensors


def text_generator(folder: Path) -> TextGenerator:
    """Tries the plain model alone, so that no fault of ours is taken for the model's."""
    if not (folder / "config.json").is_file():
        raise CannotGenerateError("it has no config.json")
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    try:
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        if getattr(config, "quantization_config", None):
            raise CannotGenerateError("it is quantized, and so computes by its own method")
        name, *_ = config.architectures or ["a model without a named architecture"]
        kind = getattr(transformers, name, None)
        if not (kind and kind.can_generate() and kind.main_input_name == "input_ids"):
            raise CannotGenerateError(f"transformers does not continue a text with {name}")
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        if len(tokenizer) <= len(tokenizer.all_special_tokens):
            raise CannotGenerateError("it has no tokenizer")
        generator = TextGenerator(folder, kind, tokenizer)
        generator.load()
    except (OSError, ValueError, ImportError) as error:
        raise CannotGenerateError(str(error).strip().partition("\n")[0].rstrip(".: ")) from None
    return generator
