"""The KV connector, and a peer that differs only in storing blocks as they are."""

from collections.abc import Sequence

import torch

from hans_npu._core import LastingBlock
from hans_npu._runtime.lasting import lasting_block, tensor_over
from hans_npu.integrations.vllm.kv._coder import Coder
from hans_npu.integrations.vllm.kv.connector import HansConnector


class Copier(Coder):
    def encode(self, parts: Sequence[torch.Tensor]) -> list[LastingBlock]:
        (part,) = parts
        return [lasting_block(row.numpy()) for row in part.view(torch.uint8)]

    def decode(self, record: LastingBlock, rows: Sequence[torch.Tensor]) -> None:
        rows[0].view(torch.uint8).copy_(tensor_over(record))


class PlainConnector(HansConnector):
    coder = Copier
