"""The KV connector in the real engine. A prompt is two blocks and a few tokens."""

import os
import shutil
import signal
from concurrent.futures.process import BrokenProcessPool

import pytest

from vllm_engine.engine import generate, in_a_process, start
from vllm_engine.models import save_model

BLOCK = 32
PROMPT = [7 * token % 500 for token in range(2 * BLOCK + 9)]
OTHER = PROMPT[::-1]


def engine_with(model, role="kv_both", arguments=(), **options):
    connector = {
        "kv_connector": "HansConnector",
        "kv_role": role,
        "kv_connector_extra_config": options,
    }
    return start(
        model,
        block_size=BLOCK,
        kv_transfer_config=connector,
        disable_log_stats=False,
        **dict(arguments),
    )


def run(engine, prompt=PROMPT):
    """What it generates, and how the metrics rose meanwhile."""

    def metrics():
        return {m.name.removeprefix("vllm:"): getattr(m, "value", 0) for m in engine.get_metrics()}

    before, answer = metrics(), generate(engine, [prompt])
    return answer, {name: value - before.get(name, 0) for name, value in metrics().items()}


def once(model, **options):
    engine = engine_with(model, **options)
    return run(engine)


def blocks_in(folder):
    return sorted(folder.glob("*/" + "?" * 64), key=lambda path: path.stat().st_mtime_ns)


def _without_a_connector(model):
    engine = start(model, block_size=BLOCK)
    return generate(engine, [PROMPT]), generate(engine, [PROMPT])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("model"), "qwen2")


@pytest.fixture(scope="module")
def expected(model):
    """Computed whole, and after a hit in vLLM's own prefix cache."""
    return in_a_process(_without_a_connector, model)


@pytest.fixture(scope="module")
def filled(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("blocks")
    in_a_process(once, model, role="kv_producer", folder=str(folder))
    return folder


def _host_memory_and_updates(model):
    engine = engine_with(model)
    results = [run(engine)]
    engine.reset_prefix_cache()
    results.append(run(engine))
    engine.collective_rpc("reload_weights")
    engine.reset_prefix_cache()
    results.append(run(engine))
    engine.reset_prefix_cache()
    results.append(run(engine))
    engine.reset_prefix_cache(reset_connector=True)
    return [*results, run(engine)]


def test_connector_loads_from_host_memory_until_the_weights_change(model, expected):
    answers, metrics = zip(*in_a_process(_host_memory_and_updates, model), strict=True)
    assert [m["hans_kv_host_hits"] for m in metrics] == [0, 2, 0, 2, 0]
    assert answers[:2] == expected
    assert sum(m["hans_kv_bytes_saved"] for m in metrics) > 0


def _restarted_and_damaged(model, folder):
    engine = engine_with(model, role="kv_consumer", folder=str(folder), host_bytes=0)
    first, second = blocks_in(folder)
    kept, results = {path: path.read_bytes() for path in (first, second)}, []
    for damage in (None, "flip", "flip first", "delete"):
        for path, data in kept.items():
            path.write_bytes(data)
        if damage == "delete":
            second.unlink()
        elif damage:
            path = second if damage == "flip" else first
            path.write_bytes(kept[path][:-9] + bytes([kept[path][-9] ^ 4]) + kept[path][-8:])
        engine.reset_prefix_cache()
        results.append(run(engine))
    return results


def test_connector_loads_from_the_folder_and_computes_what_is_damaged(
    model, expected, filled, tmp_path
):
    folder = shutil.copytree(filled, tmp_path / "copy")
    moved = shutil.copytree(model, tmp_path / "model")
    answers, metrics = zip(*in_a_process(_restarted_and_damaged, moved, folder), strict=True)
    assert answers[0] == expected[1]
    assert all(answer["tokens"] == expected[0]["tokens"] for answer in answers)
    assert sorted(m["hans_kv_folder_hits"] for m in metrics[:3]) == [0, 1, 2]
    assert [m["hans_kv_load_failures"] for m in metrics] == [0, 1, 1, 0]
    assert metrics[3]["hans_kv_folder_hits"] < 2


def _beside_another_engine(model, folder):
    engine = engine_with(model, folder=str(folder))
    run(engine, OTHER)
    in_a_process(once, model, role="kv_producer", folder=str(folder))
    return run(engine)


def test_connector_loads_what_another_engine_prefilled(model, expected, tmp_path):
    answer, metrics = in_a_process(_beside_another_engine, model, tmp_path)
    assert answer == expected[1] and metrics["hans_kv_folder_hits"] == 2


def _killed_while_writing(model, folder):
    engine, replace, written = (
        engine_with(model, role="kv_producer", folder=str(folder)),
        os.replace,
        [],
    )

    def replace_or_die(partial, path):
        if written:
            os.truncate(partial, 100)
            os.kill(os.getpid(), signal.SIGKILL)
        written.append(replace(partial, path))

    os.replace = replace_or_die
    run(engine)


def test_connector_survives_a_kill_during_a_write(model, expected, tmp_path):
    with pytest.raises(BrokenProcessPool):
        in_a_process(_killed_while_writing, model, tmp_path)
    assert len(list(tmp_path.glob("*/*.partial"))) == 1
    answer, metrics = in_a_process(once, model, folder=str(tmp_path))
    assert answer["tokens"] == expected[0]["tokens"] and metrics["hans_kv_folder_hits"] == 1


def test_connector_misses_when_the_model_under_the_folder_changes(tmp_path):
    options = {"role": "kv_producer", "folder": str(tmp_path / "blocks")}
    for seed in (1, 2):
        _, metrics = in_a_process(once, save_model(tmp_path / "model", "qwen2", seed), **options)
        assert metrics["hans_kv_folder_hits"] == 0
    assert len(blocks_in(tmp_path / "blocks")) == 4


def _crowded(model):
    from vllm import SamplingParams

    engine = engine_with(model, arguments={"num_gpu_blocks_override": 8})
    prompts = [{"prompt_token_ids": [first, *PROMPT[:60]]} for first in range(3)]
    greedy = SamplingParams(temperature=0, max_tokens=50, ignore_eos=True)
    answers = engine.generate(prompts, greedy, use_tqdm=False)
    scheduler = engine.llm_engine.engine_core.engine_core.scheduler
    metrics = {m.name: getattr(m, "value", 0) for m in engine.get_metrics()}
    left = scheduler.connector._ids or scheduler.connector._scheduler._requests
    return [len(answer.outputs[0].token_ids) for answer in answers], metrics, bool(left)


def test_connector_resumes_preempted_requests(model):
    lengths, metrics, left = in_a_process(_crowded, model)
    assert lengths == [50] * 3 and not left
    assert metrics["vllm:num_preemptions"] > 0 and metrics["vllm:hans_kv_host_hits"] > 0


def _two_ranks(model):
    engine = engine_with(model, arguments={"tensor_parallel_size": 2})
    run(engine)
    own_hit = run(engine)
    engine.reset_prefix_cache()
    return own_hit, run(engine)


def test_connector_with_two_ranks(model):
    (own_hit, _), (loaded, metrics) = in_a_process(_two_ranks, model)
    assert loaded == own_hit and metrics["hans_kv_host_hits"] == 4


def test_connector_refuses_a_sliding_window(tmp_path):
    model = save_model(
        tmp_path, "qwen2", use_sliding_window=True, sliding_window=32, max_window_layers=0
    )
    with pytest.raises(ValueError, match="HansConnector cannot serve sliding-window"):
        in_a_process(once, model)
