"""A block is found only by a request for which it would have been computed the same."""

import time
from types import SimpleNamespace

import pytest
import torch

from hans_npu.integrations.vllm.kv import _keys
from kv_cases import TOKENS, Engine, request, small_cache

PROMPT = list(range(3 * TOKENS + 1))
IDS = [1, 2, 3, 4]


def image(identifier, offset=TOKENS + 1):
    place = SimpleNamespace(offset=offset, length=2)
    return [SimpleNamespace(identifier=identifier, mm_position=place)]


def embeddings(changed):
    values = torch.zeros(len(PROMPT), 8, dtype=torch.bfloat16)
    values[2 * TOKENS, 0] = changed
    return values


@pytest.mark.parametrize(
    ("saved", "asked", "blocks"),
    [
        ({"cache_salt": "a"}, {"cache_salt": "a"}, 3),
        ({"cache_salt": "a"}, {"cache_salt": "b"}, 0),
        ({"cache_salt": "a"}, {}, 0),
        ({"mm_features": image("cat")}, {"mm_features": image("cat")}, 3),
        ({"mm_features": image("cat")}, {"mm_features": image("dog")}, 1),
        ({"mm_features": image("cat")}, {"mm_features": image("cat", TOKENS)}, 1),
        ({"prompt_embeds": embeddings(0)}, {"prompt_embeds": embeddings(1)}, 2),
        ({}, {"skip_reading_prefix_cache": True}, 0),
        ({"resumable": True}, {}, 0),
    ],
)
def test_what_a_request_brings(saved, asked, blocks):
    engine = Engine()
    engine.serve(request(PROMPT, **saved), IDS)
    assert engine.stored(PROMPT, **asked) == blocks * TOKENS


def test_the_tokens_before_a_block_count_and_the_last_is_computed():
    engine = Engine()
    engine.serve(request(PROMPT), IDS)
    assert engine.stored([99, *PROMPT[1:]]) == 0
    assert engine.stored([*PROMPT[:TOKENS], 99, *PROMPT[TOKENS + 1 :]]) == TOKENS
    assert engine.stored(PROMPT[:-1]) == 2 * TOKENS
    assert engine.loadable(request(PROMPT), held=TOKENS) == 2 * TOKENS


@pytest.mark.parametrize(
    "other", [{"model": "other"}, {"layout": "other"}, {"layers": [small_cache(0)] * 2}]
)
def test_another_model_layout_or_number_of_ranks(tmp_path, other):
    Engine(folder=str(tmp_path)).serve(request(PROMPT), IDS)
    assert Engine(folder=str(tmp_path), **other).stored(PROMPT) == 0


def test_an_adapter_counts_by_its_files(tmp_path, monkeypatch):
    def adapter(number, folder, **fields):
        path = str(tmp_path / folder)
        return SimpleNamespace(
            lora_int_id=number, lora_path=path, **{"load_inplace": False} | fields
        )

    for folder, weights in (("a", "1"), ("copy", "1"), ("b", "2")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "adapter_model.safetensors").write_text(weights)
    monkeypatch.setattr(_keys, "STARTED_NS", time.time_ns() + 10**9)
    engine = Engine()
    engine.serve(request(PROMPT, lora_request=adapter(1, "a")), IDS)
    assert engine.stored(PROMPT, lora_request=adapter(2, "copy")) == 3 * TOKENS
    for other in (None, adapter(3, "b"), adapter(4, "a", load_inplace=True), adapter(5, "missing")):
        assert engine.stored(PROMPT, lora_request=other) == 0
    (tmp_path / "a" / "adapter_model.safetensors").write_text("22")
    engine.serve(request(PROMPT, lora_request=adapter(1, "a")), IDS)
    assert engine.stored(PROMPT, lora_request=adapter(1, "a")) == 0


def test_only_blocks_that_are_full_of_known_tokens_are_saved():
    engine, running = Engine(), request(PROMPT[: 2 * TOKENS - 1])
    engine.admit(running, IDS)
    engine.step({"r": TOKENS - 1})
    assert engine.stored(PROMPT) == 0
    running.num_computed_tokens = TOKENS - 1
    engine.step({"r": 2 * TOKENS})  # With drafts.
    assert engine.stored(PROMPT) == TOKENS


@pytest.mark.parametrize("told", ["a rank", "the scheduler"])
def test_nothing_from_before_a_weight_update_is_found_or_saved_after_it(tmp_path, told):
    engine = Engine([small_cache(0), small_cache(1)], folder=str(tmp_path))
    engine.serve(request(PROMPT), IDS)
    others = [[token + shift for token in PROMPT] for shift in (100, 200)]
    running = request(others[0], "running")
    engine.admit(running, [5, 6, 7, 8])
    if told == "a rank":
        engine.workers[1].weights_may_have_changed()
    else:
        engine.scheduler.forget()
    assert engine.stored(PROMPT) == 0
    engine.step({"running": len(PROMPT)})
    assert engine.stored(others[0]) == 0
    # vLLM's own prefix cache still has the old blocks.
    engine.serve(request(PROMPT), IDS, held=TOKENS)
    assert engine.stored(PROMPT) == 0
    engine.serve(request(others[1]), IDS)
    assert engine.stored(others[1]) == 3 * TOKENS
    assert Engine(engine.layers, folder=str(tmp_path)).stored(others[1]) == 0


def test_preempted_and_aborted_requests_leave_nothing_behind():
    engine, preempted = Engine(), request(PROMPT)
    engine.admit(preempted, IDS)
    engine.step({"r": 2 * TOKENS})
    preempted.num_preemptions, preempted.num_computed_tokens = 1, 0
    assert engine.admit(preempted, [5, 6, 7, 8]) == 2 * TOKENS
    waiting = request(PROMPT, "waiting")
    assert engine.scheduler.loadable_tokens(waiting, 0) is None
    for aborted in (preempted, waiting):
        engine.scheduler.finish(aborted)
    engine.step()
    (worker,), scheduler = engine.workers, engine.scheduler
    assert not (scheduler._requests or scheduler._lookups or worker._loads or worker._being_coded)
