"""Dense tensors decoded as they are read, so that no stored byte travels through memory twice.

Each thread reads a few chunks, verifies them and decodes them while they are in its cache.
"""

from collections.abc import Sequence
from typing import NamedTuple

from hans_npu import _core
from hans_npu._codecs import DEFAULT
from hans_npu._codecs.container import CHUNK_BYTES, Head, checksum
from hans_npu._runtime.backend import simulator
from hans_npu.files._source import Source
from hans_npu.ops._dense_layout import layout_of


class Stored(NamedTuple):
    head: Head
    start: int  # Of the container, in the file.


def suits(head: Head) -> bool:
    return head.codec == DEFAULT.name and simulator.get() is None


def decode(source: Source, stored: Sequence[Stored], outs: Sequence[tuple[int, int]]) -> None:
    """`outs` are the spans of the tensors' plain bytes."""
    jobs = [
        (layout_of(head.dtype), head.payload_bytes, out)
        for (head, _), out in zip(stored, outs, strict=True)
    ]
    payloads = [(start + head.size, head.checks()) for head, start in stored]
    source.read_by(_core.dense_decode_file, jobs, payloads, CHUNK_BYTES, checksum)
