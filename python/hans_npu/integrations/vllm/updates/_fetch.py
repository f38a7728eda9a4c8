"""A worker's end of the wire. Everything arrives, and is checked, before anything is written."""

import struct
from collections.abc import Callable, Sequence

import torch

from hans_npu._codecs import DEFAULT, container
from hans_npu._codecs.delta import CheckedDeltas
from hans_npu._core import CorruptDataError
from hans_npu.compressed import CompressedTensor, decompress
from hans_npu.distributed import _manifest
from hans_npu.integrations.vllm.updates import _wire
from hans_npu.integrations.vllm.updates._wire import Cut, Offer
from hans_npu.ops.dense import stream_bound


def layout(offer: Offer) -> bytes:
    with _wire.ask(offer, _wire.LAYOUT) as connection:
        return bytes(_wire.receive(connection, _manifest.MAX_BYTES))


def report(offer: Offer, fault: str) -> None:
    _wire.ask(offer, _wire.REPORT, fault=fault).close()


def update(offer: Offer, cuts: Sequence[Cut], held: Sequence[torch.Tensor]) -> Callable[[], None]:
    """What brings each of `held` to the offered values of its cut, without the wire."""
    payloads = _deltas(offer, cuts, held)
    have = [at for at, payload in enumerate(payloads) if len(payload)]
    bases = [held[at] for at in have]
    deltas = [
        CompressedTensor(payloads[at].to(x.device), x.shape, x.dtype, "delta")
        for at, x in zip(have, bases, strict=True)
    ]
    checked = CheckedDeltas(DEFAULT, deltas, bases, bases)
    behind = sorted(set(range(len(cuts))).difference(have).union(have[at] for at in checked.wrong))
    wholes = _wholes(offer, [cuts[at] for at in behind], [held[at] for at in behind])

    def write() -> None:
        checked.write()
        for at, whole in zip(behind, wholes, strict=True):
            decompress(whole.to(held[at].device), out=held[at])

    return write


def _bound(x: torch.Tensor) -> int:
    """No delta or container of it is longer."""
    stream = stream_bound(x.numel(), x.dtype)
    return stream + container.head_bound(x.dim(), stream)


def _deltas(
    offer: Offer, cuts: Sequence[Cut], held: Sequence[torch.Tensor]
) -> Sequence[torch.Tensor]:
    table = struct.Struct(f"<{len(cuts)}Q")
    with _wire.ask(offer, _wire.DELTAS, cuts) as connection:
        listed = _wire.receive(connection, table.size)
        data = _wire.receive(connection, sum(map(_bound, held)))
    if len(listed) != table.size or sum(sizes := table.unpack(listed)) != len(data):
        raise CorruptDataError("the trainer's deltas do not add up to their length")
    if not data:
        return [torch.empty(0, dtype=torch.uint8, device="cpu")] * len(cuts)
    return torch.frombuffer(data, dtype=torch.uint8).split(list(sizes))


def _wholes(
    offer: Offer, cuts: Sequence[Cut], held: Sequence[torch.Tensor]
) -> list[CompressedTensor]:
    if not cuts:
        return []
    with _wire.ask(offer, _wire.WHOLE, cuts) as connection:
        wholes = [CompressedTensor.from_bytes(_wire.receive(connection, _bound(x))) for x in held]
    for cut, whole, x in zip(cuts, wholes, held, strict=True):
        if (whole.shape, whole.dtype) != (x.shape, x.dtype):
            raise CorruptDataError(f"the trainer sent {whole} for {cut.name!r}")
    return wholes
