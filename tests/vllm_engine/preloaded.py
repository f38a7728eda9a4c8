"""What the process that engines are forked from does, once for all of them."""

import gc
import importlib
import multiprocessing

from vllm.model_executor.models import registry
from vllm.v1.executor import multiproc_executor

for module in (
    "vllm.entrypoints.llm",
    "vllm.v1.engine.core",
    "vllm.v1.worker.cpu_worker",
    "vllm.model_executor.models.qwen3_moe",
    "hans_npu.files",
    "pytest",
):
    importlib.import_module(module)
# vLLM inspects each new architecture in a fresh interpreter, which only CUDA needs.
registry._run_in_subprocess = lambda inspect: inspect()
# Ranks need not import it all again either. The server's case starts its worker as users do.
multiproc_executor.get_mp_context = lambda: multiprocessing.get_context("fork")
gc.freeze()
