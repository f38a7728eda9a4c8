"""The plugin with vllm-ascend's real classes. scripts/check-vllm-ascend runs these."""

import functools
import json

import pytest
import torch
from safetensors.torch import load_file, save_file

from hans_npu._layers.weight import CompressedWeight
from hans_npu.files import compress_path
from vllm_ascend_classes.worker import load, run_experts
from vllm_engine.models import save_model

FLAT = {"mode": "fused", "codec": "flat"}
OPTIONS = pytest.mark.parametrize("options", [{}, FLAT], ids=["default", "flat"])


def save_modelslim(folder):
    """W8A8_DYNAMIC, which config.json says nothing of."""
    tensors = load_file(save_model(folder, "qwen2", num_hidden_layers=1) / "model.safetensors")
    kinds = dict.fromkeys(tensors, "FLOAT")
    for name in [name for name in tensors if ".mlp." in name]:
        scale = tensors[name].abs().amax(1, keepdim=True) / 127
        parts = {"": (tensors[name] / scale).to(torch.int8), "_scale": scale, "_offset": scale * 0}
        tensors |= {name + ending: part for ending, part in parts.items()}
        kinds |= {name + ending: "W8A8_DYNAMIC" for ending in parts}
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    (folder / "quant_model_description.json").write_text(json.dumps(kinds))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    @functools.cache
    def of(name):
        root = tmp_path_factory.mktemp(name)
        if name == "modelslim":
            save_modelslim(root / "plain")
        else:
            save_model(root / "plain", name, num_hidden_layers=2 if "deepseek" in name else 1)
        compress_path(root / "plain", root / "small")
        return root

    return of


def both(root, options, **arguments):
    plain = load(root / "plain", **arguments)
    return plain, load(root / "small", model_loader_extra_config=options, **arguments)


def compressed(model):
    return [name for name, x in model.named_parameters() if isinstance(x, CompressedWeight)]


def assert_same_parameters(model, expected):
    theirs = dict(expected.named_parameters())
    assert dict(model.named_parameters()).keys() == theirs.keys()
    for name, ours in model.named_parameters():
        values = ours.decoded() if isinstance(ours, CompressedWeight) else ours.data
        assert torch.equal(values.cpu(), theirs[name].data.cpu()), name


def assert_agree(result, expected, options):
    tolerance = 0.02 * float(expected.cpu().abs().max()) if options else 0
    torch.testing.assert_close(result.cpu(), expected.cpu(), rtol=0, atol=tolerance)


def experts_of(model):
    return next(layer for layer in model.modules() if "w2_weight" in layer._parameters)


def tokens(count, seed=0):
    return torch.randn(count, 256, generator=torch.Generator().manual_seed(seed)).bfloat16().npu()


@OPTIONS
def test_its_linear_layers_embedding_and_head(folder, options):
    (plain, _), (model, _) = both(folder("qwen2"), options)
    assert len(compressed(model)) == 5
    assert_same_parameters(model, plain)
    ids = torch.tensor([3, 499, 3]).npu()

    def step(model):
        x, block = model.model.embed_tokens(ids), model.model.layers[0]
        for layer in (block.self_attn.qkv_proj, block.self_attn.o_proj):
            layer.return_bias = False
            x = layer(x)[:, :256].contiguous()
        return model.lm_head.quant_method.apply(model.lm_head, x)

    assert type(model.model.layers[0].self_attn.qkv_proj).__name__ == "AscendQKVParallelLinear"
    assert_agree(step(model), step(plain), options)


@OPTIONS
@pytest.mark.parametrize("name", ["qwen3_moe", "gpt_oss"])
def test_its_experts(folder, name, options):
    plain, small = [(experts_of(m), config) for m, config in both(folder(name), options)]
    assert isinstance(small[0].w13_weight, CompressedWeight)
    assert_same_parameters(small[0], plain[0])
    x, ids = tokens(1), torch.tensor([[3, 1]], dtype=torch.int32).npu()
    for group_list_type in (0, 1):
        result, expected = (run_experts(*each, x, ids, group_list_type) for each in (small, plain))
        assert_agree(result, expected, options)


def test_a_graph_captures_the_experts_product(folder):
    model, _ = load(folder("qwen3_moe") / "small", model_loader_extra_config=FLAT)
    x, sizes = tokens(2), torch.tensor([0, 1, 0, 1, 0, 0, 0, 0]).npu()

    def product(weight):
        form = {"split_item": 2, "group_type": 0, "group_list_type": 1}
        return torch.ops.npu.npu_grouped_matmul(x=[x], weight=[weight], group_list=sizes, **form)[0]

    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        result = product(experts_of(model).quant_method._operands[0])
    sizes.copy_(torch.tensor([0, 0, 0, 0, 0, 2, 0, 0]))
    graph.replay()
    assert_agree(result, product(experts_of(model).w13_weight.decoded()), FLAT)


def test_its_latent_attention_finds_plain_weights(folder):
    (plain, _), (model, _) = both(folder("deepseek_v3"), {})
    assert any("w13_weight" in name for name in compressed(model))
    assert not any("self_attn" in name for name in compressed(model))
    ours, theirs = (m.model.layers[1].self_attn.mla_attn.mla_attn.impl for m in (model, plain))
    assert type(ours).__name__ == "AscendMLAImpl"
    assert torch.equal(ours.W_UV.cpu(), theirs.W_UV.cpu())


def test_plain_mode_keeps_its_methods_and_their_preparation(folder):
    (plain, _), (model, _) = both(folder("qwen3_moe"), {"mode": "plain"})
    assert compressed(model) == []
    assert_same_parameters(model, plain)
    method = model.model.layers[0].self_attn.qkv_proj.quant_method
    assert type(method).__name__ == "AscendUnquantizedLinearMethod"


def test_modelslim_s_description_selects_the_method(folder):
    (plain, _), (model, config) = both(
        folder("modelslim"), {}, additional_config={"weight_nz_mode": 0}
    )
    assert config.model_config.quantization == "ascend"
    assert model.model.layers[0].mlp.down_proj.weight.dtype == torch.int8
    assert_same_parameters(model, plain)
    with pytest.raises(ValueError, match="drop --quantization"):
        load(folder("modelslim") / "small", quantization="hans_npu")


@pytest.mark.parametrize("eager", [True, False])
def test_an_update_reaches_the_weights_unless_a_graph_has_their_addresses(folder, tmp_path, eager):
    from vllm.config import set_current_vllm_config
    from vllm.model_executor.model_loader import reload

    model, config = load(folder("qwen3_moe") / "small", enforce_eager=eager)
    other = save_model(tmp_path, "qwen3_moe", seed=1, num_hidden_layers=1)

    def update():
        with set_current_vllm_config(config):
            reload.initialize_layerwise_reload(model)
            model.load_weights(load_file(other / "model.safetensors").items())
            reload.finalize_layerwise_reload(model, config.model_config)

    if eager:
        update()
        assert len(compressed(model)) == 6
        assert_same_parameters(model, load(other)[0])
    else:
        with pytest.raises(RuntimeError, match="--enforce-eager"):
            update()


def test_a_setting_that_needs_plain_weights_says_what_to_do(folder):
    with pytest.raises(ValueError, match=r"--enable-sleep-mode does not work .*plain"):
        load(folder("qwen2") / "small", enable_sleep_mode=True)


def test_the_names_that_we_look_for_are_its_own():
    import inspect

    from vllm_ascend import ascend_config
    from vllm_ascend.ops import linear_op

    from hans_npu.integrations.vllm import _releases

    for name in _releases.ASCEND_WRAPPERS_THAT_CALL_THE_METHOD & set(vars(linear_op)):
        source = inspect.getsource(getattr(linear_op, name))
        assert "quant_method.apply(" in source and ".weight" not in source, name
    for path in ("enable_fused_mc2", "xlite_graph_config.enabled"):  # Those of both releases.
        assert all(name in inspect.getsource(ascend_config) for name in path.split("."))
