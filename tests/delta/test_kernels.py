"""The delta kernels against the CPU code, which test_streams.py holds to the reference."""

import contextlib
import itertools
from functools import partial

import pytest
import torch

import hans_npu
from delta_cases import BLOCK_BYTES, CHANGES, changed, pair, reference_stream, words_view
from dense_cases import LAYOUT_DTYPES, as_tensor, bytes_of, make
from hans_npu import CorruptDataError, WrongBaseError, _core, compress, decompress, reference
from hans_npu._codecs.delta import fingerprints

ops = torch.ops.hans
A2, A950 = "Ascend910B1", "Ascend950PR"
WORD_DTYPES = [torch.uint8, torch.int16, torch.int32, torch.int64]


def assert_like_the_cpu(active, device, new, old):
    expected = compress(new, base=old)
    on_device, held = new.to(device), old.to(device, copy=True)
    with active:
        delta = compress(on_device, base=held)
        assert bytes_of(delta.payload) == bytes_of(expected.payload)
        assert bytes_of(decompress(delta, base=held)) == bytes_of(new)
        assert bytes_of(held) == bytes_of(old)
        decompress(delta, base=held, out=held)
    assert bytes_of(held) == bytes_of(new)


@pytest.mark.parametrize("dtype", LAYOUT_DTYPES, ids=str)
def test_every_change_gives_the_same_bytes(kernel_backend, dtype):
    for change in CHANGES:
        new, old = pair(change, (1203,), dtype, "pruned")
        assert_like_the_cpu(kernel_backend.active(), kernel_backend.device, new, old)


@pytest.mark.parametrize("count", [0, 1, 4, 127, 128, 16383, 16384, 16385, 3 * 16384 + 77])
@pytest.mark.parametrize("change", ["one", "few"])
def test_sizes_around_each_boundary(kernel_backend, change, count):
    new, old = pair(change, (count,), torch.bfloat16)
    assert_like_the_cpu(kernel_backend.active(), kernel_backend.device, new, old)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.bfloat16, torch.float64], ids=str)
def test_whole_blocks_of_every_kind(kernel_backend, dtype):
    kinds = ["quarter", "unrelated", "none", "tuned", "wild"]
    old = make("weights", (len(kinds), BLOCK_BYTES // dtype.itemsize), dtype)
    new = torch.stack([changed(row, kind) for row, kind in zip(old, kinds, strict=True)])
    assert_like_the_cpu(kernel_backend.active(), kernel_backend.device, new, old)


@pytest.mark.parametrize("cores", [1, 2])
def test_several_rounds_and_windows_of_the_index(soc, cores):
    new, old = pair("none", (67 * BLOCK_BYTES // 4 + 3,), torch.float32)
    words_view(new)[::11000] += 1
    assert_like_the_cpu(hans_npu.simulate(soc, cores), "cpu", new, old)


@pytest.mark.parametrize("dtype", WORD_DTYPES, ids=str)
def test_deltas_cross_between_the_cpu_and_both_chips(dtype):
    kinds = ["quarter", "wild", "none"]
    old = make("weights", (len(kinds), BLOCK_BYTES // dtype.itemsize - 1), dtype)
    new = torch.stack([changed(row, kind) for row, kind in zip(old, kinds, strict=True)])
    places = [contextlib.nullcontext, *(partial(hans_npu.simulate, soc) for soc in (A2, A950))]
    for maker, taker in itertools.permutations(places, 2):
        with maker():
            delta = compress(new, base=old)
        assert bytes_of(delta.payload) == bytes_of(compress(new, base=old).payload)
        with taker():
            assert bytes_of(decompress(delta, base=old)) == bytes_of(new)


@pytest.mark.parametrize("dtype", WORD_DTYPES, ids=str)
def test_steps_on_either_side_of_each_power_of_two(kernel_backend, dtype):
    """With one change in a block, the header of its list gives that step's length away."""
    bits = 8 * dtype.itemsize
    for power in sorted({1, 6, 23, 24, 25, 30, 31, 32, 33, 56, 62} & {*range(bits)} | {bits - 1}):
        for difference in (2**power - 1, 2**power, -(2**power), -(2**power) - 1):
            words = [(2**32 - 1 + moved) % 2**bits for moved in (difference, 0)]
            new, old = (
                as_tensor(bytes(40 * bits) + word.to_bytes(bits // 8, "little")).view(dtype)
                for word in words
            )
            expected, size = ops.delta_encode(new, old)
            held = old.to(kernel_backend.device)
            with kernel_backend.active():
                stream, _ = ops.delta_encode(new.to(kernel_backend.device), held)
                ops.delta_apply(held, stream[: int(size)])
            assert bytes_of(stream) == bytes_of(expected) and bytes_of(held) == bytes_of(new)


def test_every_core_of_the_largest_950_takes_part():
    new, old = pair("none", (73 * BLOCK_BYTES // 2 + 3,), torch.bfloat16)
    words_view(new)[::11000] += 1
    assert_like_the_cpu(hans_npu.simulate("Ascend950PR_9599"), "cpu", new, old)
    with hans_npu.simulate("Ascend950PR_9599") as simulation:
        launch = _core.tile_delta_fingerprint(simulation.chip, new.nbytes)
    assert launch.blocks == simulation.chip.vector_cores == 72


def test_a_tensor_may_start_at_any_byte(kernel_backend):
    new, old = (x.to(kernel_backend.device)[3:] for x in pair("few", (40000,), torch.uint8))
    with kernel_backend.active():
        assert fingerprints([old]) == [reference.delta.fingerprint(bytes_of(old))]
        decompress(compress(new, base=old), base=old, out=old)
    assert bytes_of(old) == bytes_of(new)


def test_few_changes_need_no_dense_stream_and_leave_unchanged_blocks_unwritten(soc):
    new, old = pair("one", (8, BLOCK_BYTES // 2), torch.bfloat16)
    with hans_npu.simulate(soc) as simulation:
        decompress(compress(new, base=old), base=old, out=old)
    encode, _, apply = simulation.launches
    assert encode.bytes_written < 1000 and BLOCK_BYTES <= apply.bytes_written < BLOCK_BYTES + 1000


def test_the_operators_apply_changes_in_place(backend):
    new, old = pair("zeroed", (30, 40), torch.bfloat16)
    expected = reference_stream(new, old, may_be_whole=False)
    new, held = new.to(backend.device), old.to(backend.device)
    status = torch.zeros(1, dtype=torch.int32, device=backend.device)
    with backend.active():
        stream, size = ops.delta_encode(new, held)
        assert bytes_of(stream) == bytes_of(expected).ljust(len(stream), b"\0")
        backend.opcheck(ops.delta_encode.default, (new, held))
        backend.opcheck(ops.delta_apply.default, (held, stream[: int(size)]), {"status": status})
        ops.delta_apply(held, stream[: int(size)], status=status)
    assert bytes_of(held) == bytes_of(new) and status.item() == 0


def test_zeros_after_a_whole_delta_are_damage(kernel_backend):
    new, old = pair("zeroed", (600,), torch.bfloat16)
    stream = compress(new, base=old).payload
    longer = torch.cat([stream, stream.new_zeros(1)]).to(kernel_backend.device)
    status = torch.zeros(1, dtype=torch.int32, device=kernel_backend.device)
    with kernel_backend.active():
        ops.delta_apply(old.to(kernel_backend.device), longer, status=status)
    assert status.item() == _core.DELTA_DAMAGED


def test_the_operator_refuses_without_writing(backend):
    new, old = pair("few", (70000,), torch.bfloat16)
    stream, whole = (compress(x, base=old).payload for x in (new, torch.zeros_like(old)))
    damaged = stream.clone()
    damaged[-1] ^= 1
    for base, given, error in [
        (changed(old, "one"), stream, WrongBaseError),
        (old, damaged, CorruptDataError),
        (old, stream[:20], CorruptDataError),
        (old, whole, ValueError),
    ]:
        held, given = base.to(backend.device, copy=True), given.to(backend.device)
        status = torch.zeros(1, dtype=torch.int32, device=backend.device)
        with backend.active():
            if backend.runs_kernels:
                ops.delta_apply(held, given, status=status)
                assert status.item() != 0
            else:
                with pytest.raises(error):
                    ops.delta_apply(held, given, status=status)
        assert bytes_of(held) == bytes_of(base)
