import json
import re
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from delta_cases import changed
from hans_npu import CorruptDataError
from hans_npu.distributed import _chunks, _manifest
from torchrun import torchrun


def test_transfers_among_three_ranks():
    cases = Path(__file__).with_name("ranks.py")
    output = torchrun(3, "-m", "pytest", "-xq", "-p", "no:cacheprovider", cases)
    # The third rank dies in the last case.
    assert len(re.findall(r"\d+ passed", output)) == 2


@given(st.lists(st.lists(st.integers(0, 700), max_size=2)), st.integers(1024, 5000))
def test_chunks_cover_each_value_once_and_keep_to_their_size(shapes, chunk_bytes):
    _, items = _manifest.items_of([torch.empty(shape) for shape in shapes], "data")
    manifest = _manifest.describe("list", items, chunk_bytes)
    assert _manifest.parse(manifest.pack()) == manifest
    reached = [0] * len(shapes)
    for chunk in manifest.chunks():
        assert 0 < sum(4 * (piece.stop - piece.first) for piece in chunk) <= chunk_bytes
        for piece in chunk:
            assert piece.first == reached[piece.entry]
            reached[piece.entry] = piece.stop
    assert reached == [x.numel() for x in items.values()]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ([3, "later"], "its version is 3"),
        ([2, "dict", 4096, [["a", 1, [1], 0]], [1]], "does not list"),
        ([2, "dict", 4096, [["a", 1, [1], 0]]], "cannot be read"),
        (7, "cannot be read"),
        ([1, "tensor", 4096, []], "0 tensors are no 'tensor'"),
        ([1, "list", 0, []], "its chunks have 0 bytes"),
        ([1, "dict", 4096, [["a", 99, [1], 0]]], "cannot be read"),
        ([1, "dict", 4096, [["a", 1, [-1], 0]]], "has the shape"),
        ([1, "dict", 4096, [["a", 1, [1], 0], ["a", 1, [1], 1]]], "repeated"),
        ([1, "dict", 4096, [["a", 1, [1], 0], ["b", 1, [2], 0]]], "is tied"),
        ([1, "dict", 4096, [["a", 1, [1], 1], ["b", 1, [1], 1]]], "is tied"),
    ],
)
def test_an_unsound_manifest_is_refused(fields, cause):
    with pytest.raises(CorruptDataError, match=cause):
        _manifest.parse(json.dumps(fields).encode())


def test_both_versions_of_the_manifest_keep_their_bytes():
    manifest = _manifest.describe("dict", {"a": torch.zeros(2, 3)}, 4096)
    for deltas, stored in [
        ((), b'[1,"dict",4096,[["a",11,[2,3],0]]]'),
        ((0,), b'[2,"dict",4096,[["a",11,[2,3],0]],[0]]'),
    ]:
        assert manifest._replace(deltas=frozenset(deltas)).pack() == stored
        assert _manifest.parse(stored) == manifest._replace(deltas=frozenset(deltas))


@pytest.mark.parametrize("deltas", [(), (1, 2)])
def test_the_kernels_code_chunks_as_the_cpu_does(kernel_backend, deltas):
    tensors = [torch.randn(shape).bfloat16() for shape in [(3,), (70, 33), (5, 1)]]
    olds = [changed(x, "few") for x in tensors]
    manifest = _manifest.describe(*_manifest.items_of(tensors, "data"), 4096)
    manifest, bases = manifest._replace(deltas=frozenset(deltas)), {at: olds[at] for at in deltas}
    expected = list(_chunks.encode(manifest.chunks(), tensors, bases, "cpu"))
    device = kernel_backend.device
    with kernel_backend.active():
        on_device = [x.to(device) for x in tensors]
        frames = list(_chunks.encode(manifest.chunks(), on_device, bases, device))
        decoder = _chunks.Decoder(manifest, None, device, olds)
        for number, frame in enumerate(frames):
            decoder.decode(number, frame)
    assert [frame.cpu().tolist() for frame in frames] == [frame.tolist() for frame in expected]
    assert all(map(torch.equal, (x.cpu() for x in decoder.result()), tensors))
