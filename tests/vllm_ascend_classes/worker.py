"""What vllm-ascend's worker does up to loading a model, over the stand-in for CANN's runtime.

The config, the layers, their methods and the experts' MLP are vllm-ascend's own. The operators
that only CANN has are done on the host, as op-plugin's pages for them describe.
"""

import sys
import tempfile
import types
from unittest import mock

import simulated_card
import torch
from torch.nn import functional

_meeting = tempfile.TemporaryDirectory()  # Each new group meets there too.
_operators = torch.library.Library("npu", "IMPL")


def _grouped_matmul(x, weight, *, bias=None, group_list, split_item, group_type, group_list_type=0):
    assert (len(x), len(weight), split_item, group_type) == (1, 1, 2, 0)
    (rows,), (matrices,) = x, weight
    assert len(group_list) == len(matrices) and matrices.is_contiguous()
    ends = group_list.cumsum(0) if group_list_type == 1 else group_list
    groups = (torch.arange(len(rows), device=rows.device)[:, None] >= ends).sum(1)
    out = torch.zeros(len(rows), matrices.shape[2], device=rows.device)
    for group, matrix in enumerate(matrices):
        product = rows.float() @ matrix.float() + (0 if bias is None else bias[0][group])
        out = torch.where((groups == group)[:, None], product, out)
    return [out.to(rows.dtype)]


def _swiglu(x, dim=-1):
    gate, value = x.float().chunk(2, dim)
    return (functional.silu(gate) * value).to(x.dtype)


_operators.impl("npu_grouped_matmul", _grouped_matmul, "PrivateUse1")
_operators.impl("npu_swiglu", _swiglu, "PrivateUse1")
assert simulated_card.LIBRARY
# The stand-in has no events. These order a second stream, which no case has.
torch.npu.Stream.record_event = lambda stream: None

# 0.35 imports these for linear attention, which no case has. They need CANN and torchvision.
for name in ("fla_npu", "fla_npu.ops", "fla_npu.ops.ascendc"):
    sys.modules[name] = mock.MagicMock()
sys.modules["vllm_ascend.patch.worker.patch_qwen3_5"] = types.SimpleNamespace(
    enable_dense_sp=lambda config: False  # One rank has no sequence parallelism.
)


def configured(folder, **arguments):
    from vllm.engine.arg_utils import EngineArgs
    from vllm.model_executor.models import registry

    # A fresh interpreter would import torch_npu without the operators that stand in for CANN's.
    registry._run_in_subprocess = lambda inspect: inspect()
    small = {"skip_tokenizer_init": True, "max_model_len": 128, "max_num_seqs": 4}
    return EngineArgs(str(folder), **small | arguments).create_engine_config()


def load(folder, **arguments):
    """The model on the NPU, and its config."""
    from vllm import distributed
    from vllm.config import set_current_vllm_config
    from vllm.model_executor.model_loader import get_model
    from vllm_ascend.ascend_config import clear_ascend_config, init_ascend_config
    from vllm_ascend.utils import register_ascend_customop

    clear_ascend_config()
    config = configured(folder, **arguments)
    with set_current_vllm_config(config):
        torch.npu.set_device(0)
        init_ascend_config(config)
        register_ascend_customop(config)
        if not torch.distributed.is_initialized():
            distributed.init_distributed_environment(
                1, 0, f"file://{_meeting.name}/store", 0, "gloo"
            )
        distributed.destroy_model_parallel()  # Only a mixture gets a group for its experts.
        distributed.ensure_model_parallel_initialized(1, 1)
        return get_model(vllm_config=config), config


class SortedByExpert:
    """In place of a token dispatcher. As MC2's does, it pads the rows and may give totals."""

    def __init__(self, experts, group_list_type):
        self.experts, self.group_list_type = experts, group_list_type

    def token_dispatch(self, token_dispatch_input):
        x, ids = token_dispatch_input.hidden_states, token_dispatch_input.topk_ids
        order = ids.flatten().float().argsort()
        sizes = (ids.view(-1, 1) == torch.arange(self.experts, device=x.device)).sum(0)
        return types.SimpleNamespace(
            hidden_states=torch.cat([x.index_select(0, order // ids.shape[1]), x[:1]]),
            group_list=sizes if self.group_list_type == 1 else sizes.cumsum(0),
            group_list_type=self.group_list_type,
            dynamic_scale=None,
            topk_scales=None,
            combine_metadata=types.SimpleNamespace(order=order),
        )

    def token_combine(self, hidden_states, combine_metadata):
        return hidden_states.index_select(0, combine_metadata.order.float().argsort())


def run_experts(layer, config, x, ids, group_list_type=1):
    """Each token's result from each of its experts, through the layer's own method."""
    from vllm.config import set_current_vllm_config
    from vllm.forward_context import set_forward_context
    from vllm_ascend.ascend_forward_context import _EXTRA_CTX, MoECommType
    from vllm_ascend.ops.fused_moe.moe_comm_method import AllGatherCommImpl

    shares = torch.ones(ids.shape, dtype=x.dtype, device=x.device)
    with set_current_vllm_config(config), set_forward_context(None, config, num_tokens=len(x)):
        exchange = AllGatherCommImpl(layer.moe_config)
        exchange.token_dispatcher = SortedByExpert(len(layer.w2_weight), group_list_type)
        _EXTRA_CTX.moe_comm_method, _EXTRA_CTX.moe_comm_type = exchange, MoECommType.ALLGATHER
        if hasattr(layer, "ascend_expert_map"):
            layer.ascend_mc2_mask = layer.ascend_pertoken_scale = None
            routing = {"topk_weights": shares, "topk_ids": ids}
            routing |= {"shared_experts": None, "shared_experts_input": None}
        else:  # 0.23, whose method routes.
            routing = {"use_grouped_topk": False, "top_k": ids.shape[1], "renormalize": False}
            routing |= {
                "router_logits": x[:, : len(layer.w2_weight)],
                "activation": layer.activation,
            }
            routing["custom_routing_function"] = lambda **_: (shares, ids)
        return layer.quant_method.apply(layer=layer, x=x, **routing).routed_out
