"""Cases that three ranks run together, in order. test_distributed.py starts them."""

import itertools
import os
from datetime import timedelta

import pytest
import torch
from torch import distributed as dist
from torch import nn

import hans_npu
from delta_cases import changed
from dense_cases import ARRANGEMENTS, make
from hans_npu import CorruptDataError
from hans_npu.distributed import _chunks, _link, broadcast, recv, send

dist.init_process_group("gloo", timeout=timedelta(seconds=120))
RANK = dist.get_rank()
SMALL = {"chunk_bytes": 1 << 14}


def bits(x):
    x = x[...] if isinstance(x, hans_npu.CompressedTensor) else x.detach()
    flat = torch.empty(x.numel(), dtype=x.dtype).copy_(x.reshape(-1))
    return x.dtype, x.shape, flat.view(torch.uint8).numpy().tobytes()


def weights(seed=0, shape=(300, 96)):
    return make("weights", shape, torch.bfloat16, seed)


def state():
    tensors = {str(dtype): make("noise", (5, 1001), dtype) for dtype in ARRANGEMENTS}
    tensors[str(torch.bool)] = weights() > 0
    return tensors | {
        "embedding": (tied := weights()),
        "head": tied.detach(),
        "scalar": torch.tensor(-0.0),
        "empty": torch.empty(0, 3),
        "strided": weights(1).t()[::2],
        "wide rows": weights(2, (2, 20000)),
        "conjugate": torch.tensor([1 + 2j]).conj(),
        "parameter": nn.Parameter(weights(3)),
        "compressed": hans_npu.compress(weights(4)),
        "nämé\n\ud800": torch.arange(7),
    }


def by_broadcast(data, out=None, **options):
    return broadcast(data if RANK == 0 else out, 0, **options)


def by_relay(data, out=None, **options):
    """Rank 0 sends to rank 1, and rank 1 to rank 2."""
    data = recv(out, RANK - 1) if RANK else data
    if RANK < 2:
        send(data, RANK + 1, **options)
    return data


@pytest.fixture(params=[by_broadcast, by_relay])
def spread(request):
    return request.param


@pytest.fixture(autouse=True)
def in_step():
    dist.barrier()


def test_a_state_dict_arrives_bit_for_bit(spread):
    sent, expected = state(), state()
    got = spread(sent, **SMALL)
    for tensors in (got, sent):
        assert list(tensors) == list(expected)
        assert all(bits(tensors[name]) == bits(x) for name, x in expected.items())
    assert got["head"].data_ptr() == got["embedding"].data_ptr()


@pytest.mark.parametrize("count", [0, 1, 3])
def test_a_list_arrives_as_a_list(spread, count):
    tensors = [weights(seed) for seed in range(count)]
    assert list(map(bits, spread(tensors))) == list(map(bits, tensors))


@pytest.mark.parametrize("make_out", [torch.zeros_like, lambda x: x.new_zeros(96, 300).t()])
def test_a_tensor_arrives_in_out(spread, make_out):
    out = nn.Parameter(make_out(weights()))
    got = spread(weights(), out, **SMALL)
    assert bits(got) == bits(weights())
    assert RANK == 0 or (got is out and out._version > 0)


def model(seed, tied, compressed):
    torch.manual_seed(seed)
    layers = nn.Sequential(nn.Embedding(300, 96), nn.Linear(96, 96), nn.Linear(96, 300)).bfloat16()
    if tied:
        layers[2].weight = layers[0].weight
    if compressed:
        assert hans_npu.compress_model(layers, exact=True).compressed
    return layers


@pytest.mark.parametrize("compressed", [(False, True, False), (True, False, True)])
def test_a_weight_update_reaches_plain_and_compressed_models(spread, compressed):
    own = model(RANK, tied=RANK != 2, compressed=compressed[RANK])
    spread(own.state_dict(), own.state_dict(), **SMALL)
    ids = torch.arange(20)
    assert bits(own(ids)) == bits(model(0, tied=True, compressed=False)(ids))


def test_send_counts_what_it_posts_and_sends_a_tied_weight_once(monkeypatch):
    x, posted, isend = weights(shape=(1024, 1024)), [], dist.isend
    monkeypatch.setattr(dist, "isend", lambda row, *a: posted.append(len(row)) or isend(row, *a))
    if RANK == 0:
        assert send([x, x], 1) == sum(posted) < 0.68 * x.nbytes
    elif RANK == 1:
        recv(None, 0)


def test_coding_overlaps_the_transfer(monkeypatch):
    events = []

    def record(owner, name, event):
        call = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: events.append(event) or call(*a, **k))

    record(dist, "isend", "post")
    record(dist, "irecv", "post")
    record(_link.Link, "wait", "wait")
    record(_chunks, "compress", "code")
    record(_chunks, "decompress", "code")
    if RANK == 2:
        return
    send(weights(), 1, **SMALL) if RANK == 0 else recv(None, 0)
    under_way = [
        events[:at].count("post") - events[:at].count("wait")
        for at, event in enumerate(events)
        if event == "code"
    ]
    assert len(under_way) == 4
    assert all(count > 0 for count in (under_way[1:] if RANK == 0 else under_way[:-1]))


def test_ranks_are_global_in_a_subgroup():
    group = dist.new_group([1, 2])
    if RANK == 0:
        with pytest.raises(ValueError, match="rank 0, is not in the group"):
            broadcast(None, 2, group)
        return
    with pytest.raises(ValueError, match="rank 0 is not in the group"):
        send(weights(), 0, group)
    assert bits(broadcast(weights() if RANK == 2 else None, 2, group)) == bits(weights())


@pytest.mark.parametrize(
    ("out", "cause"),
    [
        (torch.zeros(2), "a dict was sent, but out is a tensor"),
        ({"a": torch.zeros(2)}, "'b' is not in out"),
        (dict.fromkeys("abc", torch.zeros(2)), "'c' was not sent"),
        ({"a": torch.zeros(2), "b": torch.zeros(3)}, r"out\['b'\] must be .* of shape \(2,\)"),
        ({"a": torch.zeros(2), "b": None}, "must be a whole, ordinary tensor"),
    ],
)
def test_an_unfit_out_fails_every_rank_before_anything_is_written(out, cause):
    fit = {"a": torch.zeros(2), "b": torch.zeros(2)}
    with pytest.raises((ValueError, TypeError), match=cause if RANK == 2 else "rank 2 refused"):
        by_broadcast({"a": torch.ones(2), "b": torch.ones(2)}, out if RANK == 2 else fit)
    assert not any(x.any() for x in fit.values())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"data": {"step": 3}}, r"data\['step'\] must be a whole, ordinary tensor, not int"),
        ({"data": {1: torch.ones(1)}}, "keys of data must be str"),
        ({"data": torch.eye(2).to_sparse()}, "must be a dense tensor"),
        ({"base": [weights()]}, "a tensor is sent, but base is a list"),
        ({"chunk_bytes": 0}, "chunk_bytes must be at least"),
        ({"timeout": timedelta(0)}, "timeout must be at least"),
        ({"dst": RANK}, "its own peer"),
    ],
)
def test_bad_arguments_are_named_before_anything_is_sent(arguments, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        send(**{"data": weights(), "dst": (RANK + 1) % 3} | arguments)


def before_message(monkeypatch, number, act):
    """On this rank, `act` gets that message of the next transfer, or each, before it is posted."""
    counter = itertools.count()
    for kind in (_link.Pair, _link.Broadcast):

        def post(link, message, post=kind.post):
            if number in (next(counter), None):
                act(message)
            return post(link, message)

        monkeypatch.setattr(kind, "post", post)


@pytest.mark.parametrize("byte", [0, 9, 23, -1])
@pytest.mark.parametrize("message", range(10))
def test_damage_to_any_message_raises_at_both_ends(monkeypatch, message, byte):
    out = torch.zeros_like(weights())
    for transfer in (by_broadcast, by_relay):
        if RANK == 0:
            before_message(monkeypatch, message, lambda row: row[byte].bitwise_xor_(4))
        if RANK < 2 or transfer is by_broadcast:
            with pytest.raises(CorruptDataError, match="damaged"):
                transfer(weights(), out, **SMALL)
        monkeypatch.undo()
        assert ((out == weights()) | (out == 0)).all()
    assert bits(by_broadcast(weights(), out)) == bits(weights())


def version(step):
    """Tensors of which one spans several chunks, one never changes, and one is tied."""
    tensors = {"large": weights(), "frozen": weights(1, (100, 96)), "small": weights(2, (9, 96))}
    for seed in range(step):
        for name in ("large", "small"):
            tensors[name] = changed(tensors[name], "few", seed)
    return tensors | {"tied": tensors["large"]}


def assert_same(got, expected):
    assert {name: bits(x) for name, x in got.items()} == {k: bits(x) for k, x in expected.items()}


@pytest.fixture
def posted(monkeypatch):
    """The lengths of the messages that this rank sends or takes."""
    lengths = []
    before_message(monkeypatch, None, lambda row: lengths.append(len(row)))
    return lengths


WHOLE_BYTES = 2 * 96 * 309


@pytest.mark.parametrize("held", [(1, 1), (1, 0), (None, 1), (0, None), (2, 1)], ids=str)
def test_only_the_ranks_that_lack_the_base_get_whole_weights(posted, held):
    step = (2, *held)[RANK]
    own = None if step is None else version(step)
    got = broadcast(own, 0, base=version(1) if RANK == 0 else None, **SMALL)
    assert_same(got, version(2))
    assert own is None or got is own
    if RANK:
        assert sum(posted) < WHOLE_BYTES / 30 if step == 1 else sum(posted) > WHOLE_BYTES / 2


def test_two_late_ranks_share_one_encoding_and_hold_nobody_up(monkeypatch):
    monkeypatch.setattr(_link.Broadcast, "_link_to", through_pairs)
    assert_same(
        by_broadcast(version(2), version(0), base=version(1) if RANK == 0 else None), version(2)
    )
    monkeypatch.undo()
    # Rank 2 takes its whole weights only once rank 1 has returned and told it to.
    post, told = _link.Pair.post, []

    def once_told(link, message):
        told.append(told or dist.recv(torch.empty(1), 1))
        return post(link, message)

    if RANK == 2:
        monkeypatch.setattr(_link.Pair, "post", once_told)
    got = broadcast(version(2 - RANK), 0, base=version(1) if RANK == 0 else None)
    if RANK == 1:
        dist.send(torch.ones(1), 2)
    assert_same(got, version(2))


def through_pairs(link, behind):
    if RANK == 0:
        return _link.Fan(behind, None, None)
    return _link.Pair(0, None, None, _link._CATCH_UP_TAG, sending=False)


@pytest.mark.parametrize("step", [0, 1])
def test_send_with_a_base_that_is_not_out(step):
    new = version(2) | {"added": weights(5, (4, 4)), "reshaped": weights(6, (4, 4))}
    if RANK == 0:
        base = version(1) | {"reshaped": weights(6, (2, 8)), "dropped": weights(7)}
        sent = send(new, 1, base=base, **SMALL)
        assert sent < WHOLE_BYTES / 30 if step else WHOLE_BYTES / 2 < sent < WHOLE_BYTES
    elif RANK == 1:
        base = version(step) | {"small": hans_npu.compress(version(step)["small"])}
        assert_same(recv(None, 0, base=base), new)
        assert_same(base, version(step))


@pytest.mark.parametrize("stale", [slice(0), slice(100, 101), slice(None)])
def test_deltas_reach_compressed_and_strided_weights(stale):
    own, old = model(0, tied=True, compressed=False), model(0, tied=True, compressed=False)
    new = {name: changed(x, "few") for name, x in old.state_dict().items()}
    own[0].weight.data[stale] = 0
    if RANK == 1:
        hans_npu.compress_model(own, exact=True)
    own[1].weight = nn.Parameter(old[1].weight.detach().t().contiguous().t())
    by_broadcast(new, own.state_dict(), base=old.state_dict() if RANK == 0 else None, **SMALL)
    assert RANK == 0 or all(bits(x) == bits(new[name]) for name, x in own.state_dict().items())


@pytest.mark.parametrize("message", [3, 5])
def test_damage_to_a_delta_or_to_the_whole_weights_that_follow_it(monkeypatch, message):
    own = version(2 - RANK)
    if RANK == 0:
        before_message(monkeypatch, message, lambda row: row[-1].bitwise_xor_(4))
    if RANK == 1 and message == 5:
        assert_same(broadcast(own, 0), version(2))
    else:
        with pytest.raises(CorruptDataError, match="damaged"):
            broadcast(own, 0, base=version(1) if RANK == 0 else None)
    monkeypatch.undo()
    assert_same(broadcast(own, 0, base=version(1) if RANK == 0 else None), version(2))


def test_an_unreadable_head_raises_and_its_sender_times_out(monkeypatch):
    group = dist.new_group([0, 1])
    if RANK == 0:
        before_message(monkeypatch, 2, lambda row: row.fill_(255))
        with pytest.raises(RuntimeError, match="Timed out"):
            send(weights(), 1, group, timeout=timedelta(seconds=5))
    elif RANK == 1:
        with pytest.raises(CorruptDataError, match="out of step"):
            recv(None, 0, group)


def test_a_silent_peer_times_out():
    group = dist.new_group([0, 1])
    if RANK == 1:
        with pytest.raises(RuntimeError, match="Timed out"):
            recv(None, 0, group, timeout=timedelta(milliseconds=200))
    dist.barrier()


def test_a_peer_that_dies_half_way_raises(monkeypatch):
    """Rank 2 dies while it sends to rank 0, and while rank 1 waits to send to it."""
    groups = [dist.new_group([rank, 2]) for rank in (0, 1)]
    dist.barrier()
    if RANK == 2:
        # With 0, or torchrun would end the others.
        before_message(monkeypatch, 7, lambda _: os._exit(0))
        send(weights(), 0, groups[0], **SMALL)
    with pytest.raises(RuntimeError, match=r"(?i)connection (closed|reset)|broken pipe"):
        recv(None, 2, groups[0]) if RANK == 0 else send(weights(), 2, groups[1])
    with pytest.raises(RuntimeError, match=r"(?i)connection (closed|reset)|broken pipe"):
        broadcast(None, 2)
