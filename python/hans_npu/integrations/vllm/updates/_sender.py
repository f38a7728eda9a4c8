"""The trainer's end: it keeps the last version on the host, and workers fetch what they hold."""

import contextlib
import itertools
import json
import secrets
import socket
import socketserver
import struct
import threading
import urllib.error
import urllib.request
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch

from hans_npu._codecs.delta import catch_up
from hans_npu._runtime.backend import plain
from hans_npu._runtime.memory import copy_bits, empty, ordinary, packed
from hans_npu.compressed import compress, serialised
from hans_npu.distributed import _manifest
from hans_npu.integrations.vllm.updates import _wire
from hans_npu.integrations.vllm.updates._wire import Cut, Offer

_BATCH_BYTES = 32 << 20
Named = Mapping[str, torch.Tensor] | Iterable[tuple[str, torch.Tensor]]


class UpdateError(RuntimeError):
    """`WeightSender.send` could not update every server.

    Args:
        message: Each failure, as text.
        failures: Each server that was not updated, with its error. It is kept as `error.failures`.
    """

    def __init__(self, message: str, failures: Sequence[tuple[Any, Exception]] = ()) -> None:
        super().__init__(message)
        self.failures = list(failures)


class WeightSender:
    """Sends a trainer's weights to running vLLM servers: all at first, and then the changes.

    The servers must have been started with the weight transfer backend "hans_npu".

    Args:
        *servers: Each is the URL of `vllm serve`, an `LLM`, or one of vLLM's weight sync clients.
            They are kept in the list `servers`, which may change between updates.
        host: The address of this process, to which the servers' workers connect.
        port: The port to listen on. The default is any free one.
        dtype: The dtype to which floating-point tensors are cast, which should be the served one.
        timeout: How many seconds to wait for a server or a worker.
    """

    def __init__(
        self,
        *servers: Any,
        host: str,
        port: int = 0,
        dtype: torch.dtype | None = None,
        timeout: float = 300,
    ) -> None:
        self.servers = list(servers)
        self._host, self._dtype, self._timeout = host, dtype, timeout
        self._last: dict[str, torch.Tensor] = {}
        self._layout = b""
        self._wanted: dict[str, set[Cut]] = {}
        self._deltas: dict[Cut, torch.Tensor] = {}
        self._token: str | None = None
        self._sent: list[int] = []
        self._reports: list[str] = []
        self._listener = _Listener(self._serve, host, port)

    def send(self, weights: Named) -> int:
        """Update every server, one after another.

        Args:
            weights: All of the model's weights, as a dict or as pairs, under their names in its
                checkpoint.

        Returns:
            The number of bytes that travelled.

        Raises:
            UpdateError: A server failed. The others were still updated.
        """
        self._advance(weights.items() if isinstance(weights, Mapping) else weights)
        self._sent, self._token = [], secrets.token_hex(16)
        offer = Offer(self._host, self._listener.server_address[1], self._token, self._timeout)
        failures = []
        try:
            for server in self.servers:
                try:
                    self._update(server, offer)
                except Exception as error:
                    failures.append((server, error))
        finally:
            self._token, self._deltas = None, {}
        if failures:
            message = "; ".join(f"{server}: {error}" for server, error in failures)
            raise UpdateError(message, failures) from failures[0][1]
        return sum(self._sent)

    def close(self) -> None:
        """Stop listening, and free the copy of the weights. Leaving a `with` block does this."""
        self._listener.close()
        self._last = {}

    def __enter__(self) -> "WeightSender":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _update(self, server: Any, offer: Offer) -> None:
        self._reports = []
        _call(server, offer)
        if not self._reports:
            raise ConnectionError(
                f"no worker reported back: see in the server's log whether it reaches {offer.host}"
            )
        if any(self._reports):
            raise RuntimeError(max(self._reports))

    def _advance(self, weights: Iterable[tuple[str, torch.Tensor]]) -> None:
        """Make the deltas that workers asked for last time, and keep the new version."""
        earlier, self._last, self._deltas = self._last, {}, {}
        for batch in self._batches(weights):
            olds = {name: earlier.pop(name) for name in batch if name in earlier}
            olds = {name: x for name, x in olds.items() if _alike(x, batch[name])}
            cuts = [cut for name in olds for cut in self._wanted.get(name, ())]
            news, bases = ([cut.of(side[cut.name]) for cut in cuts] for side in (batch, olds))
            deltas = dict(zip(cuts, compress(news, base=bases), strict=True))
            self._deltas.update((cut, delta.payload) for cut, delta in deltas.items())
            uncut = {c.name: d for c, d in deltas.items() if c.is_all_of(olds[c.name])}
            caught_up = catch_up([olds[name] for name in uncut], list(uncut.values()))
            current = set(itertools.compress(uncut, caught_up))
            for name, new in batch.items():
                kept = olds[name] if name in olds else empty(new.shape, new.dtype, "cpu")
                if name not in current:
                    copy_bits(kept, new)
                self._last[name] = kept
        self._wanted = {}
        self._layout = _manifest.describe("dict", dict(self._last), _BATCH_BYTES).pack()

    def _batches(
        self, weights: Iterable[tuple[str, torch.Tensor]]
    ) -> Iterator[dict[str, torch.Tensor]]:
        batch: dict[str, torch.Tensor] = {}
        size = 0
        for name, x in weights:
            if name in batch or name in self._last:
                raise ValueError(f"{name!r} is given twice")
            x = plain(ordinary(x, name)).detach()
            if self._dtype is not None and x.is_floating_point():
                x = x.to(self._dtype)
            batch[name] = packed(x.cpu())
            if (size := size + x.nbytes) >= _BATCH_BYTES:
                yield batch
                batch, size = {}, 0
        yield batch

    def _serve(self, connection: socket.socket) -> None:
        connection.settimeout(self._timeout)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        try:
            token, kind, cuts, fault = _wire.request_on(connection)
            self._require_offered(token)
            parts = [cut.of(self._last[cut.name]) for cut in cuts]
        except (ValueError, TypeError, LookupError, RuntimeError) as error:
            _wire.send(connection, f"{type(error).__name__}: {error}".encode())
            return
        if kind == _wire.REPORT:
            self._reports.append(fault)
        _wire.send(connection)
        if kind == _wire.LAYOUT:
            self._post(connection, self._layout)
        elif kind == _wire.DELTAS:
            for cut in cuts:
                self._wanted.setdefault(cut.name, set()).add(cut)
            rows = [self._deltas[cut].numpy().data if cut in self._deltas else b"" for cut in cuts]
            self._require_offered(token)
            self._post(connection, struct.pack(f"<{len(rows)}Q", *map(len, rows)))
            self._post(connection, b"".join(rows))
        elif kind == _wire.WHOLE:
            for part in parts:
                container = serialised(compress(part))
                self._require_offered(token)  # Or the next version may have been written over it.
                self._post(connection, *container)

    def _post(self, connection: socket.socket, *parts: Any) -> None:
        self._sent.append(sum(map(len, parts)))
        _wire.send(connection, *parts)

    def _require_offered(self, token: str) -> None:
        if self._token is None or not secrets.compare_digest(token, self._token):
            raise ValueError("it has no such update on offer")


def _alike(a: torch.Tensor, b: torch.Tensor) -> bool:
    return a.shape == b.shape and a.dtype == b.dtype


class _Listener(socketserver.ThreadingTCPServer):
    daemon_threads = allow_reuse_address = True
    request_queue_size = socket.SOMAXCONN

    def __init__(self, serve: Any, host: str, port: int) -> None:
        self.address_family = socket.getaddrinfo(host, port)[0][0]
        super().__init__((host, port), socketserver.BaseRequestHandler)
        self._serve = serve
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, request: Any, client_address: Any) -> None:
        with contextlib.suppress(OSError):  # The worker reports it, through vLLM.
            self._serve(request)

    def close(self) -> None:
        self.shutdown()
        self.server_close()


def _call(server: Any, offer: Offer) -> None:
    request = {"update_info": offer._asdict()}
    if isinstance(server, str):
        for route, body in [
            ("start_weight_update", {}),
            ("update_weights", request),
            ("finish_weight_update", {}),
        ]:
            _post_json(f"{server.rstrip('/')}/{route}", body, offer.timeout)
        return
    server.start_weight_update()
    server.update_weights(request if hasattr(server, "llm_engine") else offer._asdict())
    server.finish_weight_update()


def _post_json(url: str, body: object, timeout: float) -> None:
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(url, json.dumps(body).encode(), headers)
    try:
        urllib.request.urlopen(request, timeout=timeout).close()
    except urllib.error.HTTPError as error:
        raise RuntimeError(f"{url}: {error}: {error.read().decode(errors='replace')}") from None
