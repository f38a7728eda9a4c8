import copy
import io
import pickle
import subprocess
import sys
import weakref

import peft
import pytest
import torch
import transformers
from torch import nn

import hans_npu
from hans_npu._layers import contents
from hans_npu._layers.skew import empty_skewed
from hans_npu.weight import CompressedWeight
from serving_cases import (
    KINDS,
    VOCABULARY,
    assert_near,
    count_read_backs,
    logits,
    same_bits,
    same_state,
    tiny,
    tiny_on,
    tokens,
)


def with_compressed(model, exact=False, codec="dense"):
    twin = copy.deepcopy(model)
    hans_npu.compress_model(twin, exact, codec=codec)
    return model, twin


def is_tied_and_compressed(model):
    weight = model.get_input_embeddings().weight
    return isinstance(weight, CompressedWeight) and model.lm_head.weight is weight


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
@pytest.mark.parametrize("kind", KINDS)
def test_exact_mode_keeps_every_bit(kind, dtype):
    plain, model = with_compressed(tiny(kind, dtype), exact=True)
    for ids in (tokens(1, 1), tokens(3, 20)):
        for kept in (0, 1, 2):
            options = {"logits_to_keep": kept}
            assert same_bits(logits(model, ids, **options), logits(plain, ids, **options))


@pytest.mark.parametrize("skew", [4, 8, 19])
@pytest.mark.parametrize("kind", KINDS)
def test_exact_mode_keeps_the_bits_of_weights_that_were_mapped_off_a_boundary(kind, skew):
    model = tiny(kind, torch.float32)
    for weight in (x for x in model.parameters() if x.dim() == 2):
        weight.data = empty_skewed(weight.shape, weight.dtype, skew).copy_(weight.data)
        assert weight.data_ptr() % 64 == skew
    inputs = tokens(1, 1), tokens(3, 20)
    expected = [logits(model, ids) for ids in inputs]
    last = logits(model, tokens(2, 5), logits_to_keep=1)
    hans_npu.compress_model(model)
    hans_npu.compress_model(model, exact=True)
    for ids, bits in zip(inputs, expected, strict=True):
        assert same_bits(logits(model, ids), bits)
        assert same_bits(model(ids).logits.detach(), bits)
    assert same_bits(logits(model, tokens(2, 5), logits_to_keep=1), last)


def test_both_modes_on_every_backend(backend):
    plain = tiny_on(backend)
    model, expected = copy.deepcopy(plain), logits(plain, tokens(1, 4))
    with backend.active():
        hans_npu.compress_model(model)
        assert_near(logits(model, tokens(1, 4)), expected)
        hans_npu.compress_model(model, exact=True)
        assert same_bits(logits(model, tokens(1, 4)), expected)


@pytest.mark.parametrize("kind", ["llama", "gpt2", "gemma3_text"])
@pytest.mark.parametrize("codec", ["dense", "flat"])
def test_a_fused_step_decodes_no_weight_whole(kind, codec, monkeypatch):
    plain, model = with_compressed(tiny(kind), codec=codec)
    monkeypatch.delattr(contents, "decode")
    with torch.inference_mode():
        assert_near(logits(model, tokens(1, 1)), logits(plain, tokens(1, 1)))


def test_a_step_reads_back_once_and_reports_bad_data(kernel_backend, monkeypatch):
    _, model = with_compressed(tiny_on(kernel_backend))
    ids = tokens(1, 2)
    with kernel_backend.active():
        calls = count_read_backs(monkeypatch)
        logits(model, ids)
        assert len(calls) == 1
        with pytest.raises(hans_npu.CorruptDataError, match="index outside"):
            logits(model, ids + VOCABULARY)
        logits(model, ids)

        layer = model.transformer.h[1].mlp.c_fc
        layer.weight.payload[:4] = 0
        with pytest.raises(hans_npu.CorruptDataError, match="during this step"):
            logits(model, ids)
        with pytest.raises(hans_npu.CorruptDataError):
            layer(torch.ones(64, dtype=torch.bfloat16, device=kernel_backend.device))


@pytest.mark.parametrize("kind", ["llama", "gpt2"])
def test_undo_restores_bits_ties_and_gradients(kind):
    plain = tiny(kind)
    next(p for name, p in plain.named_parameters() if "proj.weight" in name).requires_grad_(False)
    _, model = with_compressed(plain)
    assert is_tied_and_compressed(model)
    hans_npu.compress_model(model, exact=True)
    model = copy.deepcopy(model)
    hans_npu.decompress_model(model)
    assert model.lm_head.weight is model.get_input_embeddings().weight
    assert same_state(model.state_dict(), plain.state_dict())
    for ours, theirs in zip(model.parameters(), plain.parameters(), strict=True):
        assert type(ours) is nn.Parameter
        assert (ours.requires_grad, ours.stride()) == (theirs.requires_grad, theirs.stride())
    assert not any(m._forward_hooks or m._forward_pre_hooks for m in model.modules())


def test_the_report_accounts_for_every_parameter():
    model = nn.ModuleDict(
        {
            "kept": nn.Linear(256, 256),
            "twin": nn.Linear(256, 256, bias=False),
            "chosen": nn.Sequential(nn.Linear(256, 256, bias=False)),
            "small": nn.Linear(2, 2, bias=False),
            "wide": nn.Linear(256, 256, bias=False, dtype=torch.float64),
            "meta": nn.Linear(256, 256, bias=False, device="meta"),
            "lazy": nn.LazyLinear(4, bias=False),
            "renormed": nn.Embedding(256, 256, max_norm=1.0),
        }
    )
    model.twin.weight.data = model.kept.weight.data
    original = weakref.ref(model.kept.weight)
    report = hans_npu.compress_model(model, skip=["ch*n"])
    assert original() is None and model.twin.weight is model.kept.weight
    assert report.compressed == ["kept.weight"]
    assert report.skipped == {
        "kept.bias": "not the weight of a Linear, Conv1D or Embedding",
        "chosen.0.weight": "matches skip",
        "small.weight": "would not shrink",
        "wide.weight": "is torch.float64",
        "meta.weight": "is on meta",
        "lazy.weight": "is a UninitializedParameter",
        "renormed.weight": "max_norm rewrites it at every call",
    }
    saved = 256 * 256 * 4 - model.kept.weight.payload.numel()
    assert report.original_bytes - report.nbytes == saved > 0
    assert "Skipped 1, such as small.weight: would not shrink" in str(report)
    with pytest.raises(TypeError, match="not OrderedDict"):
        hans_npu.compress_model(nn.Linear(2, 2).state_dict())


def test_weights_that_flat_does_not_take_or_shrink_use_dense_and_the_report_says_so():
    model = nn.ModuleDict({"wide": nn.Linear(256, 256), "narrow": nn.Linear(48, 256)}).bfloat16()
    model["half_"] = nn.Linear(256, 256).half()
    state = copy.deepcopy(model.state_dict())
    report = hans_npu.compress_model(model, codec="flat")
    assert [layer.weight.stored.codec for layer in model.values()] == ["flat", "dense", "dense"]
    assert report.fell_back == {
        "narrow.weight": "flat would not shrink it",
        "half_.weight": "flat does not take torch.float16",
    }
    assert "Used dense for 1, such as half_.weight: flat does not take" in str(report)
    assert not hans_npu.compress_model(model).fell_back
    assert model.wide.weight.stored.codec == "dense" and same_state(model.state_dict(), state)
    for codec in ("hans", "delta", None):
        with pytest.raises(ValueError, match="codec must be dense or flat"):
            hans_npu.compress_model(model, codec=codec)


@pytest.mark.parametrize("kind", ["llama", "gpt2"])
def test_flat_weights_keep_every_bit_their_codec_and_their_layers_hooks(kind):
    plain, model = with_compressed(tiny(kind), exact=True, codec="flat")
    model = pickle.loads(pickle.dumps(model))
    model.load_state_dict(plain.state_dict())
    assert is_tied_and_compressed(model) and model.lm_head.weight.stored.codec == "flat"
    model.lm_head.register_forward_hook(lambda _layer, _inputs, output: -output)
    assert same_bits(logits(model), -logits(plain))


def test_layers_that_read_their_weights_themselves_work():
    torch.manual_seed(0)
    layer = nn.TransformerEncoderLayer(64, 4, 128, dropout=0.0).eval()
    plain, model = with_compressed(layer, exact=True)
    assert isinstance(model.self_attn.out_proj.weight, CompressedWeight)
    x = torch.randn(5, 2, 64)
    assert same_bits(model(x), plain(x))


@pytest.mark.parametrize("kind", ["llama", "gpt2"])
def test_to_keeps_the_weights_compressed(kind, backend):
    plain, model = with_compressed(tiny(kind, torch.float32), exact=True)
    for each in (plain, model):
        each.to(backend.device).to(torch.bfloat16).to("cpu")
    assert is_tied_and_compressed(model) and model.dtype == torch.bfloat16
    assert model.lm_head.weight.payload.numel() < 0.75 * plain.lm_head.weight.nbytes
    assert same_bits(logits(model), logits(plain))
    assert model.to("meta").lm_head.weight.is_meta


@pytest.mark.parametrize("kind", ["llama", "gpt2"])
def test_autocast(kind):
    plain, model = with_compressed(tiny(kind, torch.float32), exact=True)
    with torch.autocast("cpu", torch.bfloat16):
        assert same_bits(logits(model), logits(plain))


@pytest.mark.parametrize("kind", ["llama", "gpt2"])
def test_state_dicts_pass_both_ways(kind, tmp_path):
    plain, model = with_compressed(tiny(kind))
    expected, file = plain.state_dict(), io.BytesIO()
    torch.save(model.state_dict(), file)
    assert b"hans_npu" not in file.getvalue()
    assert same_state(torch.load(io.BytesIO(file.getvalue())), expected)
    hans_npu.save_file(model.state_dict(), tmp_path / "state")
    assert same_state(hans_npu.load_file(tmp_path / "state"), expected)
    model.save_pretrained(tmp_path)
    assert same_state(type(plain).from_pretrained(tmp_path).state_dict(), expected)

    other = tiny(kind, seed=1)
    model.load_state_dict(other.state_dict())
    assert is_tied_and_compressed(model)
    plain.load_state_dict(model.state_dict())
    assert same_state(plain.state_dict(), other.state_dict())


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_is_compressed_tied_and_its_own(clone):
    _, model = with_compressed(tiny("gpt2"))
    expected, twin = logits(model), clone(model)
    model.lm_head.weight.zero_()
    assert is_tied_and_compressed(twin) and same_bits(logits(twin), expected)


def test_share_memory_shares_the_streams():
    plain, model = with_compressed(tiny(), exact=True)
    assert model.share_memory().lm_head.weight.payload.is_shared()
    assert same_bits(logits(model), logits(plain))


def test_exact_mode_leaves_a_strided_weight_and_adds_no_gradient():
    model = nn.Sequential(nn.Linear(128, 128), nn.Linear(128, 128))
    model[1].weight.data = model[1].weight.data.t()
    assert "not contiguous" in hans_npu.compress_model(model, exact=True).skipped["1.weight"]
    assert not model.requires_grad_(False)(torch.ones(2, 3, 128)[:, 1:]).requires_grad


def test_resizing_the_embedding():
    plain, model = with_compressed(tiny(), exact=True)
    for each in (plain, model):
        torch.manual_seed(0)
        each.resize_token_embeddings(VOCABULARY + 8, mean_resizing=False)
    assert is_tied_and_compressed(model) and same_bits(logits(model), logits(plain))


@pytest.mark.parametrize(
    ("kind", "exact", "compiler"),
    [
        ("gpt2", False, "aot_eager"),
        pytest.param("llama", True, "aot_eager", marks=pytest.mark.slow),
        pytest.param("gpt2", True, "aot_eager", marks=pytest.mark.slow),
        pytest.param("llama", False, "inductor", marks=pytest.mark.slow),
        pytest.param("gpt2", False, "inductor", marks=pytest.mark.slow),
    ],
)
def test_a_model_compiles_whole(kind, exact, compiler):
    torch.compiler.reset()
    plain, model = with_compressed(tiny(kind), exact)
    compiled = torch.compile(model, backend=compiler, fullgraph=True)
    assert_near(logits(compiled, use_cache=False), logits(plain))


def test_a_model_that_inductor_compiled_takes_new_shapes_weights_and_dtypes():
    torch.compiler.reset()
    layers = nn.Sequential(nn.Embedding(VOCABULARY, 64), nn.Linear(64, 128, bias=False))
    plain, model = with_compressed(layers)
    compiled = torch.compile(model, fullgraph=True)
    for change in (lambda m: m, lambda m: m[1].weight.data.neg_(), lambda m: m.bfloat16()):
        change(plain), change(model)
        for ids in (tokens(1, 2), tokens(4, 9)):
            assert_near(compiled(ids), plain(ids).detach())


@pytest.mark.parametrize(("kind", "exact"), [("llama", False), ("llama", True), ("gpt2", False)])
def test_a_lora_adapter_trains_as_on_the_plain_model_and_merges(kind, exact):
    losses, merged = [], []
    for base in with_compressed(tiny(kind, torch.float32), exact):
        torch.manual_seed(0)
        config = peft.LoraConfig(target_modules="all-linear", fan_in_fan_out=kind == "gpt2")
        model = peft.get_peft_model(base, config)
        optimizer = torch.optim.SGD([p for p in model.parameters() if p.requires_grad], lr=0.1)
        for _ in range(4):
            optimizer.zero_grad()
            losses.append(model(tokens(), labels=tokens()).loss)
            losses[-1].backward()
            optimizer.step()
        merged.append(model.merge_and_unload())
    assert losses[-1] < losses[0] - 0.01
    torch.testing.assert_close(losses[4:], losses[:4])
    torch.testing.assert_close(logits(merged[1]), logits(merged[0]), atol=1e-4, rtol=0)
    assert all(isinstance(p, CompressedWeight) for p in merged[1].parameters() if p.dim() == 2)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_checkpoint_is_no_longer_mapped(tmp_path):
    tiny().save_pretrained(tmp_path)
    model = transformers.AutoModelForCausalLM.from_pretrained(tmp_path)
    hans_npu.compress_model(model)
    with open("/proc/self/maps") as maps:
        assert str(tmp_path) not in maps.read()


def test_the_package_does_not_import_transformers():
    check = "import sys, hans_npu; sys.exit('transformers' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
