"""How `from_pretrained` holds the weights: the codec, experts, and devices."""

import runpy

import pytest
import torch
import transformers
from transformers import AutoModelForCausalLM

import hans_npu
from hans_npu._layers import loans
from hans_npu.integrations.transformers import HansConfig, _loading, _releases
from hans_npu.weight import CompressedWeight
from pretrained_cases import compressed_names, folders, folders_of, tensors_in
from serving_cases import assert_near, logits, same_bits, same_state, tiny, tokens

load = AutoModelForCausalLM.from_pretrained
# To accelerate this is a card: it offloads what is mapped to "cpu", and moves that at each call.
CARD = torch.device("cpu")


def codecs(model):
    return {model.get_parameter(name).stored.codec for name in compressed_names(model)}


def wide(kind, **fields):
    """Wide enough for flat to shrink every matrix."""
    sizes = dict(hidden_size=256, intermediate_size=256, num_hidden_layers=2, vocab_size=256)
    heads = dict(num_attention_heads=2, num_key_value_heads=2, head_dim=128)
    config = transformers.AutoConfig.for_model(kind, pad_token_id=0, **sizes, **heads, **fields)
    torch.manual_seed(0)
    return AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)


@pytest.mark.parametrize("stored", ["dense", "flat"])
def test_the_codec_is_the_one_asked_for_or_else_the_folders(stored, tmp_path):
    source, small = folders_of(wide("llama"), tmp_path, codec=stored)
    expected = logits(load(source))
    assert codecs(load(small)) == {stored}
    for folder, codec in [(small, "dense"), (small, "flat"), (source, stored)]:
        model = load(folder, quantization_config=HansConfig(exact=True, codec=codec))
        assert codecs(model) == {codec} and same_bits(logits(model), expected)


def test_the_options_are_saved_with_the_model(tmp_path):
    source, small = folders(tmp_path)
    options = HansConfig(exact=True, skip=["lm_head", "*.mlp"])
    model = load(small, quantization_config=options)
    expected = hans_npu.compress_model(load(source), skip=options.skip).compressed
    assert compressed_names(model) == expected and "model.embed_tokens.weight" not in expected
    model.save_pretrained(tmp_path / "saved")
    again = load(tmp_path / "saved")
    assert again.config.quantization_config.to_dict() == options.to_dict()
    assert compressed_names(again) == expected and same_bits(logits(again), logits(load(source)))


@pytest.mark.parametrize("options", [{"exact": "flat"}, {"skip": [1]}, {"codec": "delta"}], ids=str)
def test_a_bad_option_is_refused_at_once(options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        HansConfig(**options)


@pytest.mark.parametrize(
    ("kind", "fields", "codec", "most"),
    [
        ("mixtral", dict(num_local_experts=4), "dense", 0.69),
        ("qwen3_moe", dict(num_experts=4, moe_intermediate_size=256), "flat", 0.77),
        ("gpt_oss", dict(num_local_experts=4), "flat", 0.78),  # Transposed, with biases.
    ],
)
def test_experts_stay_compressed_and_load_a_layer_at_a_time(
    kind, fields, codec, most, tmp_path, monkeypatch
):
    source, small = folders_of(wide(kind, num_experts_per_tok=2, **fields), tmp_path)
    plain, held, unpack = load(source), [], _loading._plain

    def recording(values):
        held.append(
            torch.multiprocessing.reductions.StorageWeakRef((x := unpack(values)).untyped_storage())
        )
        sizes.append(x.nbytes)
        peaks.append(sum(size for ref, size in zip(held, sizes, strict=True) if not ref.expired()))
        return x

    sizes, peaks = [], []
    monkeypatch.setattr(_loading, "_plain", recording)
    model = load(small, quantization_config=HansConfig(exact=True, codec=codec))
    assert max(peaks) < 0.3 * plain.get_memory_footprint()
    assert model.get_memory_footprint() < most * plain.get_memory_footprint()
    assert same_bits(logits(model), logits(plain))
    model.save_pretrained(tmp_path / "saved")
    with hans_npu.restored(tmp_path / "saved") as saved:
        assert same_state(tensors_in(saved), tensors_in(source))
    assert_near(logits(load(small)), logits(plain))


@pytest.mark.parametrize("kind", ["llama", "mixtral"])
def test_offloaded_weights_rest_and_travel_compressed(kind, tmp_path):
    source, small = folders(tmp_path, kind)
    places = {f"model.{name}": CARD for name in ("embed_tokens", "layers.0", "rotary_emb")}
    places |= dict.fromkeys(["model.layers.1", "model.norm", "lm_head"], "cpu")
    model = load(small, device_map=places, quantization_config=HansConfig(exact=True))
    plain, layer, seen = load(source), model.model.layers[1].self_attn.q_proj, []
    forward = layer._old_forward
    layer._old_forward = lambda x: seen.append(type(layer.weight)) or forward(x)
    for _ in range(2):
        assert same_bits(logits(model), logits(plain)) and layer.weight.is_meta
    assert seen == [CompressedWeight] * 2 and not loans.outstanding
    model.save_pretrained(tmp_path / "saved")
    assert same_state(load(tmp_path / "saved").state_dict(), plain.state_dict())
    hans_npu.decompress_model(model)
    assert same_bits(logits(model), logits(plain))


def test_a_device_map_is_planned_with_the_compressed_sizes(tmp_path):
    source, small = folders(tmp_path)
    room = {"cpu": load(source).get_memory_footprint()}
    assert compressed_names(load(small, device_map="auto", max_memory=room))
    with pytest.raises(ValueError, match="offloaded to a disk"):
        load(small, device_map="auto", max_memory={"cpu": room["cpu"] // 2})


@pytest.mark.parametrize("elsewhere", ["cpu", "npu:1"])
def test_a_card_shares_the_model(kernel_backend, elsewhere, tmp_path):
    card = "npu:0" if kernel_backend.device == "npu" else CARD
    if elsewhere != "cpu" and (card == CARD or torch.npu.device_count() < 2):
        pytest.skip("needs two NPUs")
    places = {f"transformer.{name}": card for name in ("wte", "wpe", "drop", "h.0", "ln_f")}
    places |= {"transformer.h.1": elsewhere, "lm_head": card}
    model = load(folders(tmp_path, "gpt2")[1], device_map=places, attn_implementation="eager")
    with kernel_backend.active():
        assert_near(logits(model, tokens(1, 3)).cpu(), logits(tiny("gpt2"), tokens(1, 3)))


def test_an_old_release_is_refused(monkeypatch):
    monkeypatch.setattr("transformers.__version__", "4.57.6")
    with pytest.raises(ImportError, match=r"needs transformers 5\.5\.4 or later, not 4\.57\.6"):
        runpy.run_path(_releases.__file__)
