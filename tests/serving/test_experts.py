"""Mixtures of experts, whose weights transformers holds as 3-D parameters."""

import copy
import functools

import pytest
import torch
import transformers

import hans_npu
from hans_npu._layers import contents
from hans_npu.weight import CompressedWeight, Usage
from serving_cases import VOCABULARY, assert_near, logits, same_bits, same_state, tokens

EXPERTS = 8
_SHARED = dict(
    vocab_size=VOCABULARY,
    hidden_size=128,
    intermediate_size=192,
    num_hidden_layers=1,
    num_attention_heads=4,
    num_key_value_heads=4,
    num_experts_per_tok=2,
    pad_token_id=0,
)
_LOCAL = dict(num_local_experts=EXPERTS, head_dim=32)
FAMILIES = {
    "qwen3_moe": dict(num_experts=EXPERTS, moe_intermediate_size=192),
    "mixtral": _LOCAL,
    # Transposed, with biases.
    "gpt_oss": _LOCAL,
    # Transposed, and one bmm over all the experts.
    "llama4_text": dict(_LOCAL, intermediate_size_mlp=192),
    # A loop over all the experts, in its attention too.
    "jetmoe": dict(num_local_experts=EXPERTS, kv_channels=32, num_key_value_heads=2),
    "granitemoe": dict(num_local_experts=EXPERTS),
    "aria_text": dict(moe_num_experts=EXPERTS, moe_topk=2),
}
CASES = [(family, None) for family in FAMILIES] + [
    (family, way) for family in ("mixtral", "gpt_oss") for way in ("eager", "batched_mm")
]


@functools.cache
def plain_model(family, way=None, dtype=torch.bfloat16):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **_SHARED | FAMILIES[family])
    options = {"experts_implementation": way} if way else {}
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=dtype, **options).eval()
    for name, parameter in model.named_parameters():
        if name.endswith("proj_bias"):
            parameter.data.normal_(std=0.02)
    return model


def experts_of(model):
    return [x for x in model.parameters() if x.dim() == 3]


def with_compressed_experts(plain, **options):
    """The others stay plain, so that a near tie in the router falls the same way."""
    model = copy.deepcopy(plain)
    skip = [name for name, x in model.named_parameters() if x.dim() != 3]
    hans_npu.compress_model(model, skip=skip, **options)
    return model


@pytest.mark.parametrize("codec", ["dense", "flat"])
@pytest.mark.parametrize(("family", "way"), CASES)
def test_experts_stay_compressed_and_exact_mode_keeps_every_bit(family, way, codec):
    plain = plain_model(family, way)
    model = with_compressed_experts(plain, codec=codec)
    assert {x.stored.codec for x in experts_of(model)} == {codec}
    for ids in (tokens(1, 1), tokens(2, 12)):
        assert_near(logits(model, ids), logits(plain, ids))
    report = hans_npu.compress_model(model, exact=True, codec=codec)
    assert report.ratio <= {"dense": 0.69, "flat": 0.77}[codec]
    for ids in (tokens(1, 1), tokens(2, 12)):
        assert same_bits(logits(model, ids), logits(plain, ids))
    hans_npu.decompress_model(model)
    assert same_state(model.state_dict(), plain.state_dict())


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(("family", "way"), CASES)
def test_only_the_chosen_experts_are_decoded(family, way, exact, monkeypatch):
    model, counts = with_compressed_experts(plain_model(family, way), exact=exact), []

    def spy(original, *arguments):
        counts.append(len(values := original(*arguments)))
        return values

    for name in ("decode", "gather"):
        monkeypatch.setattr(contents, name, functools.partial(spy, getattr(contents, name)))
    with torch.inference_mode():
        model(tokens(1, 1))
    # Exact mode repeats Llama 4's own product, and batched_mm copies what it multiplies.
    each = EXPERTS if exact and family == "llama4_text" else 2 * (exact or way == "batched_mm")
    assert sum(counts) == each * len(experts_of(model))


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("family", ["qwen3_moe", "gpt_oss", "llama4_text"])
def test_gradients_pass_through_them(family, exact):
    plain = copy.deepcopy(plain_model(family))
    model = with_compressed_experts(plain, exact=exact, codec="flat")
    for each in (plain, model):
        each(tokens(), labels=tokens()).loss.backward()
    assert_near(*(each.get_input_embeddings().weight.grad for each in (model, plain)))


@pytest.mark.parametrize(
    ("family", "exact", "compiler"),
    [
        ("qwen3_moe", False, "aot_eager"),
        pytest.param("gpt_oss", True, "aot_eager", marks=pytest.mark.slow),
        pytest.param("llama4_text", False, "aot_eager", marks=pytest.mark.slow),
        pytest.param("mixtral", False, "inductor", marks=pytest.mark.slow),
    ],
)
@pytest.mark.skipif(torch.__version__ < "2.11", reason="transformers' plain experts do not either")
def test_they_compile_whole(family, exact, compiler):
    torch.compiler.reset()
    plain = plain_model(family)
    model = with_compressed_experts(plain, exact=exact, codec="flat")
    model.compile(backend=compiler, fullgraph=True)
    assert_near(logits(model, use_cache=False), logits(plain))


@pytest.mark.parametrize("family", ["qwen3_moe", "gpt_oss"])
def test_they_are_saved_and_loaded_as_plain_ones_are(family, tmp_path):
    plain = plain_model(family)
    model = with_compressed_experts(plain, codec="flat")
    model.save_pretrained(tmp_path)
    assert same_state(type(plain).from_pretrained(tmp_path).state_dict(), plain.state_dict())
    negated = {name: -x for name, x in plain.state_dict().items()}
    model.load_state_dict(negated)
    assert same_state(model.state_dict(), negated)
    assert {x.stored.codec for x in experts_of(model)} == {"flat"}


def one_expert_idle(x):
    return torch.stack([x[:2], x[:2] * 0, x[2:4], x[:2] * 0])


PRODUCTS = {
    "grouped_mm": lambda x, w: torch._grouped_mm(
        x, w, torch.tensor([2, 2, 5, 5], dtype=torch.int32, device=x.device)
    ),
    "bmm": lambda x, w: torch.bmm(one_expert_idle(x), w),
    "one expert": lambda x, w: torch.addmm(w[0, 0], x, w[2]),
    "indices": lambda x, w: (w.mT if w.stride(1) == 1 else w)[torch.tensor([-1, 1])],
}


@pytest.mark.parametrize(
    ("codec", "transposed", "exact"),
    [("dense", True, False), ("flat", False, False), ("flat", False, True)],
)
@pytest.mark.parametrize("product", PRODUCTS)
def test_each_product_on_every_backend(backend, product, codec, transposed, exact):
    generator = torch.Generator().manual_seed(0)
    shapes = (4, 64, 128) if transposed else (4, 128, 64), (5, 64)
    plain, x = (torch.randn(shape, generator=generator).bfloat16() for shape in shapes)
    with backend.active():
        weight = CompressedWeight.of(plain.to(backend.device), Usage(exact, transposed), codec)
        actual = PRODUCTS[product](x.to(backend.device), weight if transposed else weight.mT)
    assert_near(actual.cpu(), PRODUCTS[product](x, plain if transposed else plain.mT))
