"""What only the kernels can get wrong: any split on any chip, their fast paths, and huge sizes."""

import contextlib

import numpy as np
import pytest
import torch

import hans_npu
from hans_npu import _core
from hans_npu.reference import hans as reference
from hans_streams import as_tensor, decode, encode, same_bits, zeroed_buffers
from hans_vectors import generate

TILE = 4096
MAX_COUNT = 0x7F7FFFFF
A2, A950 = "Ascend910B1", "Ascend950PR"
RISING = np.arange(256, 0, -1, dtype=np.int32)  # Makes every symbol its own rank.


class Cpu:
    device = "cpu"
    runs_kernels = False
    active = contextlib.nullcontext


class SimulatedChip:
    device = "cpu"
    runs_kernels = True

    def __init__(self, soc, cores=None):
        self.soc = soc
        self.cores = cores

    def active(self):
        return hans_npu.simulate(self.soc, self.cores)


def assert_like_reference(backend, words, *, pdf=None, reshuff=True, cores=1, fixed_bytes=None):
    options = {"pdf": pdf, "reshuff": reshuff, "cores": cores}
    options["fixed_bytes"] = fixed_bytes or 2 * len(words) + 20_000
    expected = reference.encode(words, **options)
    stream = encode(backend, words, var_bytes=len(expected.var), **options)
    for name, ours, theirs in zip(stream._fields, stream, expected, strict=True):
        assert np.array_equal(ours, theirs), name
    assert np.array_equal(decode(backend, expected, words, reshuff=reshuff), words)


def with_symbols(symbols, itemsize):
    words = generate("uniform", 1, len(symbols), itemsize)
    words.view(np.uint8)[itemsize - 1 :: itemsize] = symbols
    return words


@pytest.mark.parametrize("chip_cores", [1, 40, 48])
def test_the_most_cores_on_any_chip(soc, chip_cores):
    words = generate("skewed", 1, 56 * 32768 + 777, 2)
    assert_like_reference(SimulatedChip(soc, chip_cores), words, cores=56)


@pytest.mark.slow
@pytest.mark.parametrize("chip_cores", [1, 40, 48])
@pytest.mark.parametrize("itemsize", [2, 4])
@pytest.mark.parametrize("fixed_bytes", [512, 56 * 8448 + 512, 1_000_001])
def test_the_most_cores_spill_on_any_chip(soc, chip_cores, itemsize, fixed_bytes):
    words = generate("skewed", 1, 56 * 32768 + 777, itemsize)
    options = {"cores": 56, "reshuff": False, "fixed_bytes": fixed_bytes}
    assert_like_reference(SimulatedChip(soc, chip_cores), words, **options)


@pytest.mark.parametrize("itemsize", [2, 4])
@pytest.mark.parametrize("fixed_bytes", [512, 3 * 8448 + 512, 50_001])
def test_a_block_spills_for_several_cores(soc, itemsize, fixed_bytes):
    words = generate("skewed", 1, 3 * 32768 + 100, itemsize)
    assert_like_reference(
        SimulatedChip(soc, 2), words, cores=3, reshuff=False, fixed_bytes=fixed_bytes
    )


@pytest.mark.parametrize("itemsize", [2, 4])
def test_every_mix_of_widths(kernel_backend, itemsize):
    """Tile t has widths up to t % 8 + 1, so tiles with and without paired lookups alternate."""
    random = np.random.default_rng(0)
    widths = random.integers(1, np.arange(24)[:, None] % 8 + 2, size=(24, 64))
    symbols = random.integers(1 << widths[..., None], size=(24, 64, 64)).ravel()
    assert_like_reference(kernel_backend, with_symbols(symbols[:-1000], itemsize), pdf=RISING)


@pytest.mark.parametrize("itemsize", [2, 4])
@pytest.mark.parametrize("reshuff", [False, True], ids=["spilling", "reshuff"])
def test_streams_cross_between_the_cpu_and_both_chips(itemsize, reshuff):
    words = generate("skewed", 1, 2 * 32768 + 777, itemsize)
    options = {"pdf": None, "reshuff": reshuff, "cores": 2}
    options["fixed_bytes"] = 100_000 if reshuff else 36_001
    backends = [Cpu(), SimulatedChip(A2), SimulatedChip(A950)]
    streams = [encode(writer, words, **options) for writer in backends]
    for stream in streams:
        assert stream.var.any() != reshuff
        assert all(map(np.array_equal, stream, streams[0]))
    for reader in backends:
        assert np.array_equal(decode(reader, streams[0], words, reshuff=reshuff), words)


def test_a_chip_with_more_cores_than_a_stream_can_have():
    x = as_tensor(generate("skewed", 1, 57 * 32768, 2))
    expected, stream = zeroed_buffers(x), zeroed_buffers(x)
    torch.ops.hans.encode.out(x, **expected, cores=56)
    with hans_npu.simulate("Ascend950PR_9599") as simulation:
        assert simulation.chip.vector_cores == 72
        torch.ops.hans.encode.out(x, **stream)
        assert same_bits(torch.ops.hans.decode(**stream, shape=x.shape, dtype=x.dtype), x)
    assert stream["fixed"][:512].view(torch.int32)[1] == 56
    assert all(map(torch.equal, stream.values(), expected.values()))


def test_every_pair_of_ranks(kernel_backend):
    pairs = np.indices((128, 128)).reshape(2, -1).T.ravel()
    assert_like_reference(kernel_backend, with_symbols(pairs, 2), pdf=RISING)


def test_counts_with_the_bits_of_a_nan_rank_in_order(kernel_backend):
    pdf = np.random.default_rng(0).integers(MAX_COUNT - 2**17, 2**31, size=256, dtype=np.int32)
    pdf[::3] &= 0x7FFF0003
    assert_like_reference(kernel_backend, generate("ramp", 1, 256, 2), pdf=pdf)


@pytest.mark.parametrize("itemsize", [2, 4])
def test_rare_symbols_are_counted_across_batches(soc, itemsize):
    random = np.random.default_rng(0)
    symbols = np.where(random.random(100_001) < 0.02, random.integers(256, size=100_001), 0x3F)
    assert_like_reference(SimulatedChip(soc, 1), with_symbols(symbols, itemsize))


def test_the_sum_of_the_blocks_counts_saturates(soc):
    x = as_tensor(generate("constant", 1, 10 * TILE, 2))
    pdf, mantissa, fixed, var = zeroed_buffers(x).values()
    with hans_npu.simulate(soc) as simulation:
        count, pack, _ = _core.plan_hans_encode(
            simulation.chip, len(x), 2, len(fixed), len(var), True, True, 1
        )
        assert count.blocks == 5
        rows = np.random.default_rng(0).integers(2**30, size=(5, 256), dtype=np.int32)
        rows[:, 0] = MAX_COUNT
        workspace = torch.zeros(pack.workspace_bytes, dtype=torch.uint8)
        workspace[2048 : 2048 + rows.nbytes] = torch.from_numpy(rows.view(np.uint8).ravel())
        simulation.run(pack.kernel, 1, pack.plan, x, pdf, mantissa, fixed, workspace, None)
    expected = rows.sum(axis=0).clip(max=MAX_COUNT)
    assert expected.min() < MAX_COUNT
    assert np.array_equal(pdf.numpy(), expected)


def test_the_workspace_grows_only_with_reshuff():
    chip, count = _core.Chip.named("Ascend910B1"), 2**33 + 1
    for reshuff in (False, True):
        sizes = hans_npu.hans_buffer_sizes(count, torch.float32, reshuff=reshuff, cores=56)
        launches = _core.plan_hans_encode(chip, count, 4, sizes.fixed, sizes.var, reshuff, True, 56)
        assert [launch.blocks for launch in launches] == [48] * 3
        extra = launches[1].workspace_bytes - reshuff * sizes.fixed
        assert 0 < extra < 100_000
