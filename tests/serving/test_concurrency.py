import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import hans_npu
from dense_cases import make
from hans_npu.integrations.transformers import CompressedCache
from serving_cases import VOCABULARY, logits, same_bits, tiny, tiny_on, tokens

THREADS = 8


@pytest.fixture(params=[False, True], ids=["fused", "exact"])
def model(request):
    model = tiny()
    hans_npu.compress_model(model, exact=request.param)
    return model


@pytest.fixture(autouse=True)
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def serve(model, seed):
    """A prompt and some steps with a cache, then tensors large enough to be split over threads."""
    cache = CompressedCache(model.config, page_tokens=4)
    results = [logits(model, tokens(1, n, seed), cache=cache) for n in (7, 1, 1, 1)]
    weight = make("weights", (1024, 1024), torch.bfloat16, seed)
    for codec in ("hans", "dense"):
        c = hans_npu.compress(weight, codec)
        assert same_bits(hans_npu.decompress(c), weight)
    return [*results, hans_npu.linear(weight[:1], c)]


def test_eight_threads_share_a_model(model):
    expected = [serve(model, seed) for seed in range(THREADS)]
    start = threading.Barrier(THREADS)

    def run(seed):
        start.wait()
        return [serve(model, seed) for _ in range(2)]

    with ThreadPoolExecutor(THREADS) as pool:
        for rounds, results in zip(pool.map(run, range(THREADS)), expected, strict=True):
            assert all(all(map(same_bits, got, results)) for got in rounds)


def test_bad_tokens_fail_only_the_thread_that_sent_them(kernel_backend):
    model = tiny_on(kernel_backend)
    hans_npu.compress_model(model)
    # Every thread is then in the middle of its step at the same time.
    middle = threading.Barrier(THREADS, timeout=60)
    model.transformer.ln_f.register_forward_hook(lambda *_: (middle.wait(), None)[1])

    def run(number):
        with kernel_backend.active():
            logits(model, tokens(1, 1) + VOCABULARY * (number % 2))

    with ThreadPoolExecutor(THREADS) as pool:
        errors = [job.exception() for job in [pool.submit(run, n) for n in range(THREADS)]]
    assert list(map(type, errors)) == [type(None), hans_npu.CorruptDataError] * (THREADS // 2)


def test_a_forked_child_goes_on_serving(model):
    serve(model, 0)  # Starts the thread pools, which the child does not inherit.
    torch.set_num_threads(1)
    expected = serve(model, 1)
    torch.set_num_threads(2)

    def child():
        torch.set_num_threads(1)
        assert all(map(same_bits, serve(model, 1), expected))

    assert exit_code_of(child) == 0


def test_a_forked_child_codes_on_several_threads():
    weight = make("weights", (2048, 1024), torch.bfloat16)
    c, x = hans_npu.compress(weight), weight[:1].clone()
    expected = hans_npu.linear(x, c)

    def child():
        # Compared by NumPy: torch's own threads would hang here.
        assert hans_npu.compress(weight).to_bytes() == c.to_bytes()
        assert (hans_npu.decompress(c).view(torch.int16).numpy() == words).all()
        assert same_bits(hans_npu.linear(x, c), expected)

    words = weight.view(torch.int16).numpy()
    assert exit_code_of(child) == 0


def exit_code_of(child):
    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join(60)
    process.kill()
    return process.exitcode
