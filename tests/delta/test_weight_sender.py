"""Both ends of the wire of weight updates, without vLLM. tests/vllm_engine has the real engine."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import torch

from delta_cases import changed
from dense_cases import bytes_of, make
from hans_npu.integrations.vllm.updates import UpdateError, WeightSender, _fetch, _wire
from hans_npu.integrations.vllm.updates._trace import writes_of
from hans_npu.integrations.vllm.updates._wire import Cut, Offer

SHAPE = (64, 96)
SHARDS = {
    "rows": lambda x: x[32:],
    "columns": lambda x: x[:, 48:],
    "transposed": lambda x: x.t()[:10],
    "whole": lambda x: x,
}


def version(step):
    weights = {name: make("weights", SHAPE, torch.bfloat16, len(name)) for name in SHARDS}
    for seed in range(step):
        weights = {name: changed(x, "few", seed) for name, x in weights.items()}
    return weights


class Worker:
    """Has the methods of vLLM's VLLMWeightSyncClient, and holds a shard of each tensor."""

    def __init__(self):
        views = {name: shard(torch.empty(SHAPE)) for name, shard in SHARDS.items()}
        self.cuts = [Cut.showing(name, view) for name, view in views.items()]
        self.held = [torch.zeros(cut.shape, dtype=torch.bfloat16) for cut in self.cuts]

    def start_weight_update(self):
        pass

    def update_weights(self, update_info):
        self.offer = Offer(**update_info)
        _fetch.update(self.offer, self.cuts, self.held)()
        _fetch.report(self.offer, "")

    def finish_weight_update(self):
        pass

    def has(self, weights):
        shards = [shard(weights[name]) for name, shard in SHARDS.items()]
        return list(map(bytes_of, self.held)) == list(map(bytes_of, shards))


@pytest.fixture
def sender():
    with WeightSender(Worker(), host="127.0.0.1", dtype=torch.bfloat16) as sender:
        yield sender


def test_a_worker_gets_its_shards_whole_and_then_their_changes(sender):
    (worker,) = sender.servers
    sent = []
    for step in range(3):
        masters = {name: x.float() for name, x in version(step).items()}
        sent.append(sender.send(iter(masters.items())))
        assert worker.has(version(step))
    assert max(sent[1:]) < sent[0] / 20 < sum(x.nbytes for x in worker.held) / 20


def test_the_trainer_may_change_its_tensors_in_place(sender):
    weights = version(0)
    whole = sender.send(weights)
    weights["whole"][0, 0] += 1
    assert sender.send(weights) < whole / 20 and sender.servers[0].has(weights)


@pytest.mark.parametrize("then", ["few", "constant"])
def test_a_newcomer_gets_the_newest_version(sender, then):
    weights = version(0)
    for step in range(3):
        weights["whole"][step, 0] += 1
        sender.send(weights)
    if then == "constant":  # Its delta is tiny, yet lists no changes.
        weights["whole"].fill_(1)
    sender.servers.append(Worker())
    sender.send(weights)
    assert all(worker.has(weights) for worker in sender.servers)


def test_only_what_a_worker_lacks_the_base_of_comes_whole(sender):
    whole = sender.send(version(0))
    sender.servers[0].held[2][0, 0] += 1
    assert whole / 20 < sender.send(version(1)) < whole / 5
    sender.servers.append(Worker())
    sender.send(version(2))
    assert all(worker.has(version(2)) for worker in sender.servers)


def test_servers_that_fail_are_named_and_the_others_are_updated(sender):
    silent, reporting = Worker(), Worker()
    silent.update_weights = lambda _: None
    reporting.update_weights = lambda info: _fetch.report(Offer(**info), "no memory")
    sender.servers[:0] = [silent, reporting]
    with pytest.raises(UpdateError, match=r"no worker reported back.*no memory") as raised:
        sender.send(version(0))
    assert [server for server, _ in raised.value.failures] == [silent, reporting]
    assert sender.servers[-1].has(version(0))


def test_a_send_that_is_refused_half_way_costs_only_bytes(sender):
    sender.send(version(0))
    with pytest.raises(ValueError, match="'rows' is given twice"):
        sender.send([*version(1).items()] * 2)
    sender.send(version(2))
    assert sender.servers[0].has(version(2))


def test_the_trainer_serves_only_the_update_on_offer(sender):
    def ask_amiss(info):
        offer = Offer(**info)
        for given, cut, cause in [
            (offer._replace(token="other"), Cut("rows", (1,), (1,), 0), "no such update"),
            (offer, Cut("unknown", (1,), (1,), 0), "unknown"),
            (offer, Cut("rows", (1,), (1,), 1 << 20), "out of bounds"),
        ]:
            with pytest.raises(ConnectionError, match=cause):
                _wire.ask(given, _wire.WHOLE, [cut])
        with socket.create_connection((offer.host, offer.port)) as connection:
            _wire.send(connection, b'[2, "later"]')
            assert b"version 1" in _wire.receive(connection, 1000)
        Worker.update_weights(worker, info)

    (worker,) = sender.servers
    worker.update_weights = ask_amiss
    sender.send(version(0))
    with pytest.raises(ConnectionError, match="no such update"):
        _fetch.layout(worker.offer)


def test_a_url_is_driven_through_vllms_routes(sender):
    """The routes and bodies are those of vLLM's HTTPVLLMWeightSyncClient."""
    worker, routes = Worker(), []

    class Routes(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            routes.append(self.path)
            if not hasattr(worker, self.path[1:]):
                return self.send_error(404)
            getattr(worker, self.path[1:])(**body)
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Routes) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        sender.servers = [url, url + "v1"]
        with pytest.raises(UpdateError, match="v1/start_weight_update: HTTP Error 404"):
            sender.send(version(0))
        server.shutdown()
    assert routes[:3] == ["/start_weight_update", "/update_weights", "/finish_weight_update"]
    assert worker.has(version(0))


def test_a_trace_tells_plain_copies_from_anything_else():
    class Model(torch.nn.Linear):
        def load_weights(self, weights):
            given = dict(weights)
            self.weight.data[:2].copy_(given["a"][4:6])
            self.weight.data[2:4].copy_(given["b"].t()[:2])
            self.weight.data[4:].copy_(given["a"][:2] + given["b"][:2])
            self.weight.data[5:].fill_(0)
            self.bias.data.copy_(given["c"].neg_())

    with torch.device("meta"):
        given = {"a": torch.empty(8, 8), "b": torch.empty(8, 8), "c": torch.empty(6)}
        writes = writes_of(Model(8, 6), given)
    assert [(w.slot.name, sorted(w.sources), w.cut, w.first) for w in writes] == [
        ("weight", ["a"], Cut("a", (2, 8), (8, 1), 32), 0),
        ("weight", ["b"], Cut("b", (2, 8), (1, 8), 0), 16),
        ("weight", ["a", "b"], None, 32),
        ("bias", ["c"], None, 0),
    ]
