import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import DynamicCache, LlamaConfig

import hans_npu
from dense_cases import make
from hans_npu._layers import pages
from hans_npu.integrations.transformers import CompressedCache
from hans_npu.integrations.transformers._releases import CACHE
from serving_cases import (
    KINDS,
    VOCABULARY,
    count_read_backs,
    logits,
    same_bits,
    tiny,
    tiny_on,
    tokens,
)

ONE_LAYER = LlamaConfig(num_hidden_layers=1)
# What lies between the batch and the tokens, and the width, of keys and of values.
LAYOUTS = {
    "heads": (((2,), 16), ((2,), 16)),
    "latent": (((1,), 32), ((1,), 8)),
    "fused": (((2, 3), 8), ((2, 3), 0)),
    "flat": (((), 24), ((), 24)),
}


def states(layout, batch, count, dtype=torch.bfloat16, seed=0, kind="mixed"):
    return [
        make(kind, (batch, *between, count, width), dtype, seed + place)
        for place, (between, width) in enumerate(LAYOUTS[layout])
    ]


STEPS = st.one_of(
    st.tuples(st.just("update"), st.integers(1, 14)),
    st.tuples(st.just("crop"), st.integers(-9, 0)),
    st.tuples(st.just("reorder_cache"), st.lists(st.integers(0, 9), min_size=1, max_size=4)),
    st.tuples(st.just("batch_select_indices"), st.lists(st.integers(0, 9), min_size=1, max_size=3)),
    st.tuples(st.just("batch_repeat_interleave"), st.just(2)),
)


@pytest.mark.parametrize("layout", LAYOUTS)
@given(
    steps=st.lists(STEPS, min_size=4, max_size=10),
    dtype=st.sampled_from([torch.bfloat16, torch.float16, torch.float32]),
)
def test_any_history_leaves_the_bits_of_a_dynamic_cache(layout, steps, dtype):
    ours, theirs = CompressedCache(ONE_LAYER, page_tokens=4), DynamicCache(config=ONE_LAYER)
    batch = 2
    for seed, (name, argument) in enumerate([("update", 10), *steps]):
        if name == "update" or not theirs.get_seq_length():
            new = states(layout, batch, argument if name == "update" else 1, dtype, seed)
            for got, expected in zip(ours.update(*new, 0), theirs.update(*new, 0), strict=True):
                assert same_bits(got, expected) and got.is_contiguous()
        else:
            if isinstance(argument, list):
                argument = torch.tensor(argument) % batch
            else:  # Some releases count a crop past the start from the end again.
                argument = max(argument, -theirs.get_seq_length())
            getattr(ours, name)(argument), getattr(theirs, name)(argument)
        layer = theirs.layers[0]
        batch = len(layer.keys)
        assert ours.get_seq_length() == theirs.get_seq_length()
        assert same_bits(ours.layers[0].keys, layer.keys)
        assert same_bits(ours.layers[0].values, layer.values)


@pytest.mark.parametrize(
    "options",
    [{}, {"num_beams": 3}, {"prompt_lookup_num_tokens": 5}],
    ids=["greedy", "beams", "cropping"],
)
@pytest.mark.parametrize("kind", KINDS)
def test_generate_gives_the_same_logits(kind, options):
    model = tiny(kind)
    ids = tokens(1 if "prompt_lookup_num_tokens" in options else 2, 5).repeat(1, 2)
    options = dict(options, max_new_tokens=10, output_logits=True, return_dict_in_generate=True)
    options["eos_token_id"] = VOCABULARY  # Never reached, but some releases need one.
    try:
        expected = model.generate(ids, **{CACHE: DynamicCache(config=model.config)}, **options)
    except ValueError as error:
        assert "Cannot `crop` a `DynamicSlidingWindowLayer`" in str(error)
        pytest.skip("this release of transformers cannot crop a sliding window")
    hans_npu.compress_model(model, exact=True)
    cache = CompressedCache(model.config, page_tokens=4)
    got = model.generate(ids, **{CACHE: cache}, **options)
    assert torch.equal(got.sequences, expected.sequences)
    assert all(map(same_bits, got.logits, expected.logits))
    assert same_bits(cache.layers[-1].keys, expected[CACHE].layers[-1].keys)


@pytest.mark.parametrize("on_host", [False, True])
def test_on_every_backend(backend, on_host):
    model = tiny_on(backend)
    ours = CompressedCache(model.config, page_tokens=4, on_host=on_host)
    theirs = DynamicCache(config=model.config)
    for count in (7, 1, 2):
        expected = logits(model, tokens(1, count), **{CACHE: theirs})
        with backend.active():
            assert same_bits(logits(model, tokens(1, count), **{CACHE: ours}), expected)
            ours.crop(-1), theirs.crop(-1)
    ((page, *_),) = ours.layers[0].paged["keys"]._sequences
    assert page.device.type == ("cpu" if on_host else backend.device)
    hans_npu.compressed.require_consistent(page.to("cpu"))


def test_a_step_reads_back_once_and_reports_damage(kernel_backend, monkeypatch):
    cache = CompressedCache(LlamaConfig(num_hidden_layers=3), page_tokens=4)

    def step(count):
        calls.clear()
        for layer in range(3):
            cache.update(*(x.to(kernel_backend.device) for x in states("heads", 1, count)), layer)
        return len(calls)

    with kernel_backend.active():
        calls = count_read_backs(monkeypatch)
        step(6)
        assert step(1) == 1
        assert step(1) == 2  # And the sizes of all the new pages.
        monkeypatch.setattr(pages, "MOST_UNTRIMMED_BYTES", 0)
        assert step(4) > 6
        cache.layers[0].paged["values"]._sequences[0][0].payload[:4] = 0
        with pytest.raises(hans_npu.CorruptDataError):
            step(1)


def test_beams_share_their_past_and_a_copy_is_its_own():
    cache = CompressedCache(ONE_LAYER)
    keys, values = states("heads", 1, 2048, kind="weights")
    cache.update(keys, values, 0)
    alone = cache.nbytes
    assert alone < 0.75 * (keys.nbytes + values.nbytes)
    twin = copy.deepcopy(cache)
    cache.batch_repeat_interleave(4)
    assert cache.nbytes == alone
    cache.reset()
    assert cache.nbytes == cache.get_seq_length() == 0
    assert same_bits(twin.layers[0].values, values)
    twin.layers[0].keys = values
    assert same_bits(next(iter(twin))[0], values)


def test_a_compiled_step_may_update_it():
    cache, (keys, values) = CompressedCache(ONE_LAYER, page_tokens=4), states("heads", 1, 11)
    step = torch.compile(lambda k, v: cache.update(k, v, 0)[0].clone(), backend="eager")
    for part in (slice(0, 6), slice(6, 11)):
        got = step(keys[..., part, :], values[..., part, :])
    assert same_bits(got, keys)


def test_bad_arguments():
    with pytest.raises(TypeError, match="the model's config, not Linear"):
        CompressedCache(torch.nn.Linear(1, 1))
    with pytest.raises(ValueError, match="page_tokens must be a positive integer, not 0"):
        CompressedCache(ONE_LAYER, page_tokens=0)
    cache = CompressedCache(ONE_LAYER)
    with pytest.raises(ValueError, match=r"\(batch, \.\.\., tokens, width\), not \(2, 3\)"):
        cache.update(torch.ones(2, 3), torch.ones(2, 3), 0)
    cache.update(*states("heads", 1, 3), 0)
    with pytest.raises(ValueError, match=r"cannot add torch\.float32"):
        cache.update(*states("heads", 1, 3, torch.float32), 0)


def test_large_states_stay_valid_and_pass_gradients_to_the_new_tokens():
    cache, past = CompressedCache(LlamaConfig(num_hidden_layers=2)), states("heads", 2, 2100)
    for layer in range(2):
        cache.update(*(x.flip(layer) for x in past), layer)
    new = [x.requires_grad_() for x in states("heads", 2, 1, kind="weights")]
    wholes = [cache.update(*new, layer)[0] for layer in range(2)]
    for layer, whole in enumerate(wholes):
        assert same_bits(whole, torch.cat([past[0].flip(layer), new[0]], dim=-2))
    wholes[0].backward(torch.ones_like(wholes[0]))
    assert new[0].grad.eq(1).all()
