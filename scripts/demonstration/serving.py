"""Computes from weights that stay compressed, in turns with the plain ones."""

import functools
import gc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

import hans_npu
from benchmarks.harness import race, settled_megabytes
from demonstration.models import Tensors, TextGenerator
from demonstration.report import require_same, tell
from hans_npu.integrations.transformers import HansConfig
from hans_npu_cli.display import share, size, table

QUESTION = "What is the capital of France?"
MOST_ANSWER_TOKENS, TIMED_TOKENS, ROUNDS = 40, 24, 3
FLOATS = (torch.bfloat16, torch.float16, torch.float32)


def show_generation(generator: TextGenerator, compressed: Path) -> None:
    tokenizer, prompt = generator.tokenizer, _prompt(generator.tokenizer)
    # This copy stays, so that neither reading of memory counts the first use of torch's code.
    plain = generator.load()
    codec = _codec_for(plain.dtype)
    answers = {"plain": _answer(plain, tokenizer, prompt)}
    tell()
    tell(f'from_pretrained("{compressed}", quantization_config=HansConfig(codec="{codec}"))')
    ours, our_megabytes = _resident(
        lambda: generator.load(compressed, quantization_config=HansConfig(codec=codec)), prompt
    )
    megabytes = _resident(generator.load, prompt)[1], our_megabytes
    answers[codec] = _answer(ours, tokenizer, prompt)
    tell()
    tell(f"Asked: {QUESTION}")
    for name, answer in answers.items():
        tell(f"{name + ':':6} {answer}")
    if answers[codec] != answers["plain"]:
        tell("They differ because products are summed in another order; exact=True keeps it.")

    served = {"plain": plain, codec: ours}
    calls = {
        name: functools.partial(_generate, model, prompt, TIMED_TOKENS, TIMED_TOKENS)
        for name, model in served.items()
    }
    speeds = [TIMED_TOKENS / seconds for seconds in race(calls, ROUNDS).values()]
    weights = [model.get_memory_footprint() / 1e6 for model in served.values()]
    figures = {"Weights, MB": weights, "Resident memory, MB": megabytes, "Tokens a second": speeds}
    rows = (
        [what, f"{old:.1f}", f"{new:.1f}", f"{new / old:.2f}" if old > 0 else "-"]
        for what, (old, new) in figures.items()
    )
    table(["", "plain", codec, "ratio"], rows)
    tell()
    tell(
        f"Speed is the median of {ROUNDS} turns each at {TIMED_TOKENS} tokens, reading the prompt "
        f"included, on {torch.get_num_threads()} CPU threads. Resident memory is what loading and "
        "using the model adds to this process."
    )
    hans_npu.decompress_model(ours)
    for name, weight in plain.named_parameters():
        require_same(ours.get_parameter(name).data, weight.data)
    tell("Every served weight has the bits of the plain one.")


def _codec_for(dtype: torch.dtype) -> str:
    return "flat" if dtype == torch.bfloat16 else "dense"


def _prompt(tokenizer: Any) -> Any:
    if tokenizer.chat_template:
        chat = [{"role": "user", "content": QUESTION}]
        return tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
    return tokenizer(QUESTION, return_tensors="pt", return_token_type_ids=False)


def _generate(model: Any, prompt: Any, least: int, most: int) -> torch.Tensor:
    (tokens,) = model.generate(
        **prompt, min_new_tokens=least, max_new_tokens=most, do_sample=False, num_beams=1
    )
    return tokens if model.config.is_encoder_decoder else tokens[prompt.input_ids.shape[1] :]


def _answer(model: Any, tokenizer: Any, prompt: Any) -> str:
    tokens = _generate(model, prompt, 1, MOST_ANSWER_TOKENS)
    return " ".join(tokenizer.decode(tokens, skip_special_tokens=True).split())


def _resident(load: Callable[[], Any], prompt: Any) -> tuple[Any, float]:
    gc.collect()
    before = settled_megabytes()
    model = load()
    _generate(model, prompt, 2, 2)
    gc.collect()
    return model, settled_megabytes() - before


def show_products(tensors: Tensors) -> None:
    """The heart of serving, for a model that cannot be run."""
    matrices = [w for w in tensors.values() if w.dim() == 2 and w.dtype in FLOATS]
    if not matrices:
        tell("It has no matrix of floats to multiply by, either.")
        return
    generator = torch.Generator().manual_seed(0)
    rows = [torch.randn(1, w.shape[1], generator=generator).to(w.dtype) for w in matrices]
    compressed = [hans_npu.compress(w, _codec_for(w.dtype)) for w in matrices]
    for c, w in zip(compressed, matrices, strict=True):
        require_same(hans_npu.decompress(c), w)
    calls = {
        "plain": lambda: list(map(torch.nn.functional.linear, rows, matrices)),
        "ours": lambda: list(map(hans_npu.linear, rows, compressed)),
    }
    plain, ours = race(calls).values()
    total = sum(w.nbytes for w in matrices)
    tell(f"Instead, a row times each of its {len(matrices)} matrices, {size(total)} in all:")
    tell(
        f"{' and '.join(sorted({c.codec for c in compressed}))}: "
        f"{share(sum(c.nbytes for c in compressed), total)} of the size, "
        f"{ours * 1e3:.1f} ms against {plain * 1e3:.1f} ms for the plain ones",
        "  ",
    )
