"""A transfer: the manifest, the receivers' consent, the chunks, and the receivers' verdict.

After deltas, the chunks that a receiver had no base for follow whole, to those ranks alone.
"""

from datetime import timedelta
from typing import Any

import torch
from torch import distributed as dist

from hans_npu.distributed import _chunks, _manifest
from hans_npu.distributed._frames import as_bytes, as_row, receive_frames, send_frames
from hans_npu.distributed._link import Broadcast, Link, Pair
from hans_npu.distributed._manifest import Data

Device = torch.device | str | int
CHUNK_BYTES = 8 << 20


def send(
    data: Data,
    dst: int,
    group: Any = None,
    tag: int = 0,
    *,
    base: Data | None = None,
    chunk_bytes: int = CHUNK_BYTES,
    timeout: timedelta | None = None,
) -> int:
    """Send tensors to one rank, compressed. That rank calls `recv`.

    Args:
        data: A tensor, or a list or dict of them, plain or compressed.
        dst: The receiver's global rank.
        group: The process group, if not the default one.
        tag: The tag that the matching `recv` gives.
        base: An earlier version of `data`. A receiver that has it gets only the changes.
        chunk_bytes: How much is compressed at a time, while earlier chunks travel.
        timeout: How long to wait for each message, if not the group's own time.

    Returns:
        The number of bytes sent, once the receiver has verified them all.

    Raises:
        CorruptDataError: The data was damaged on the way.
    """
    return _give(Pair(dst, group, timeout, tag, sending=True), data, base, chunk_bytes)


def recv(
    out: Data | None,
    src: int,
    group: Any = None,
    tag: int = 0,
    *,
    base: Data | None = None,
    device: Device | None = None,
    timeout: timedelta | None = None,
) -> Any:
    """Receive what another rank gave to `send`.

    Args:
        out: Tensors to fill, with the names, shapes and dtypes that were sent, or None for new
            ones.
        src: The sender's global rank.
        group: The process group, if not the default one.
        tag: The tag that the matching `send` gives.
        base: This rank's earlier version, to which deltas apply. The default is `out`.
        device: Where new tensors go, if not on the group's device.
        timeout: How long to wait for each message, if not the group's own time.

    Returns:
        `out`, or the new tensor, list or dict.

    Raises:
        CorruptDataError: The data was damaged on the way. Each value of `out` is then either the
            old one or the right one.
    """
    return _take(Pair(src, group, timeout, tag, sending=False), out, base, device)


def broadcast(
    data: Data | None,
    src: int,
    group: Any = None,
    *,
    base: Data | None = None,
    device: Device | None = None,
    chunk_bytes: int = CHUNK_BYTES,
    timeout: timedelta | None = None,
) -> Any:
    """Send tensors from rank `src` to every rank of the group, compressed, and return them.

    On `src`, the arguments are those of `send`. On the other ranks, they are those of `recv`, with
    `data` as its `out`.
    """
    link = Broadcast(src, group, timeout)
    if dist.get_rank() != src:
        return _take(link, data, base, device)
    _give(link, data, base, chunk_bytes)
    return data


def _give(link: Link, data: Data | None, base: Data | None, chunk_bytes: int) -> int:
    kind, named = _manifest.items_of(data, "data")
    manifest = _manifest.describe(kind, named, chunk_bytes)
    bases = _manifest.bases_in(base, manifest)
    items, chunks = list(named.values()), manifest.chunks()
    sent = send_frames(link, [as_row(manifest._replace(deltas=frozenset(bases)).pack())])
    link.agree()
    sent += send_frames(link, _chunks.encode(chunks, items, bases, link.device))
    link.agree()
    if bases:
        late, missed = link.catching_up([], len(chunks))
        if late:
            again = [chunks[number] for number in missed]
            sent += send_frames(late, _chunks.encode(again, items, {}, link.device))
            late.agree()
    return sent


def _take(link: Link, out: Data | None, base: Data | None, device: Device | None) -> Any:
    prepared = []

    def prepare(_: int, frame: torch.Tensor) -> None:
        manifest = _manifest.parse(as_bytes(frame))
        place = link.device if device is None else torch.device(device)
        prepared.append((manifest, _chunks.Decoder(manifest, out, place, base)))

    link.agree(receive_frames(link, [_manifest.MAX_BYTES], prepare))
    ((manifest, decoder),) = prepared
    bounds = decoder.bounds()
    link.agree(receive_frames(link, bounds, decoder.decode))
    if manifest.deltas:
        late, missed = link.catching_up(decoder.missed, len(bounds))

        def catch_up(at: int, frame: torch.Tensor) -> None:
            decoder.decode(missed[at], frame, whole=True)

        if late:
            late.agree(receive_frames(late, [bounds[number] for number in missed], catch_up))
    return decoder.result()
