"""A trainer's end of weight updates to a running vLLM. It needs no vLLM. See docs/updates.md."""

from hans_npu.integrations.vllm.updates._sender import UpdateError, WeightSender

__all__ = ["UpdateError", "WeightSender"]
