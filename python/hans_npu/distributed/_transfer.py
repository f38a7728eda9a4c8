"""A transfer: the manifest, the receivers' consent, the chunks, and the receivers' verdict."""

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
    chunk_bytes: int = CHUNK_BYTES,
    timeout: timedelta | None = None,
) -> int:
    """Send a tensor, a list or a dict of them. Returns the bytes sent, once all arrived intact."""
    return _give(Pair(dst, group, timeout, tag, sending=True), data, chunk_bytes)


def recv(
    out: Data | None,
    src: int,
    group: Any = None,
    tag: int = 0,
    *,
    device: Device | None = None,
    timeout: timedelta | None = None,
) -> Any:
    """Return what `src` sent: in `out` or, if that is None, in new tensors on `device`."""
    return _take(Pair(src, group, timeout, tag, sending=False), out, device)


def broadcast(
    data: Data | None,
    src: int,
    group: Any = None,
    *,
    device: Device | None = None,
    chunk_bytes: int = CHUNK_BYTES,
    timeout: timedelta | None = None,
) -> Any:
    """Return `src`'s data on every rank. On the others, `data` is as `recv`'s `out`."""
    link = Broadcast(src, group, timeout)
    if dist.get_rank() != src:
        return _take(link, data, device)
    _give(link, data, chunk_bytes)
    return data


def _give(link: Link, data: Data | None, chunk_bytes: int) -> int:
    kind, items = _manifest.items_of(data, "data")
    manifest = _manifest.describe(kind, items, chunk_bytes)
    sent = send_frames(link, [as_row(manifest.pack())])
    link.agree()
    sent += send_frames(link, _chunks.encode(manifest, list(items.values()), link.device))
    link.agree()
    return sent


def _take(link: Link, out: Data | None, device: Device | None) -> Any:
    decoders = []

    def prepare(_: int, frame: torch.Tensor) -> None:
        place = link.device if device is None else torch.device(device)
        decoders.append(_chunks.Decoder(_manifest.parse(as_bytes(frame)), out, place))

    link.agree(receive_frames(link, [_manifest.MAX_BYTES], prepare))
    (decoder,) = decoders
    link.agree(receive_frames(link, decoder.bounds(), decoder.decode))
    return decoder.result()
