"""The NPU and emulator modules over a stand-in runtime. scripts/check-npu-module runs this file."""

import contextlib
import ctypes
import os
import struct
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import pytest
import torch
import torch_npu
from operator_limits import Unsupported, require_supported
from torch.multiprocessing.reductions import StorageWeakRef

import hans_npu
from hans_npu._runtime import backend as _backend
from hans_npu._runtime import device as _device
from hans_npu.ops._library import define

hans_npu.__path__.append(os.environ["STANDIN_MODULES"])

RUNTIME = ctypes.CDLL("libascendcl.so")
FRACTAL_NZ = 29
UBUF_PER_VECTOR_CORE = 204
TO_LOAD, TO_LAUNCH = 1, 2
VALUES = torch.arange(64, dtype=torch.uint8)


def probe(size=64, gate=None, failure=0, blocks=3, kernel="probe"):
    plan = struct.pack("qPq", size, ctypes.addressof(gate) if gate is not None else 0, failure)
    return SimpleNamespace(kernel=kernel, blocks=blocks, plan=plan)


def empty(device="npu"):
    return torch.empty(64, dtype=torch.uint8, device=device)


def private():
    return torch_npu.empty_with_format(
        [32, 32], dtype=torch.half, device="npu", acl_format=FRACTAL_NZ
    )


def start(launch, *buffers):
    _backend.kernels_for(buffers[0]).launch(launch, *buffers)


def how_started(device, **options):
    names = ("blocks", "stream", "device", "thread", "flag_base")
    notes = torch.empty(len(names), dtype=torch.int64, device=device)
    start(probe(**options), empty(device), empty(device), notes)
    return SimpleNamespace(**dict(zip(names, notes.cpu().tolist(), strict=True)))


def in_own_process(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", f"from cases import *; {code}"],
        cwd=os.path.dirname(__file__),
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )


@contextlib.contextmanager
def held_queue():
    gate, scratch = ctypes.c_int32(0), empty()
    start(probe(0, gate), scratch, scratch, None)
    try:
        yield
    finally:
        gate.value = 1
        torch.npu.synchronize()


def test_a_kernel_runs_on_the_queues_thread_with_its_blocks():
    started = how_started("npu:0")
    assert started.blocks == 3
    assert started.thread != threading.get_native_id()


def test_a_kernel_does_not_overtake_a_queued_copy():
    source, x, y = VALUES.npu(), torch.zeros_like(VALUES).npu(), empty()
    with held_queue():
        x.copy_(source)
        start(probe(), x, y, None)
    assert torch.equal(y.cpu(), VALUES + 1)


def test_a_kernel_runs_on_the_current_stream():
    stream = torch.npu.Stream()
    with torch.npu.stream(stream):
        assert how_started("npu:0").stream == stream.npu_stream
    assert how_started("npu:0").stream == torch.npu.current_stream().npu_stream != stream.npu_stream


def test_a_kernel_runs_on_its_tensors_device():
    started = how_started("npu:1")
    assert (started.device, started.stream) == (1, torch.npu.current_stream(1).npu_stream)
    assert torch.npu.current_device() == 0


def test_a_mixed_kernel_gets_the_flags_of_its_own_device():
    expected = []
    for index in (0, 1):
        with torch.npu.device(index):
            address = ctypes.c_void_p()
            empty()
            assert RUNTIME.aclrtGetHardwareSyncAddr(ctypes.byref(address)) == 0
            expected.append(address.value)
    assert expected[0] != expected[1]
    assert [how_started(f"npu:{i}", kernel="mixed_probe").flag_base for i in (0, 1)] == expected


@pytest.mark.parametrize(("cube", "vector", "groups"), [(20, 40, 20), (4, 40, 4), (20, 6, 3)])
def test_a_mixed_kernel_needs_a_cube_core_and_two_vector_cores_a_block(cube, vector, groups):
    stream = torch.npu.Stream()
    torch.npu.set_stream_limit(stream, cube_num=cube, vector_num=vector)
    with torch.npu.stream(stream):
        assert how_started("npu:0", kernel="mixed_probe", blocks=groups).blocks == groups
        with pytest.raises(ValueError, match=f"1 to {groups} blocks"):
            how_started("npu:0", kernel="mixed_probe", blocks=groups + 1)


@pytest.mark.parametrize("kernel", ["probe", "mixed_probe"])
def test_a_graph_records_a_kernel_and_replays_it(kernel):
    x, y = VALUES.npu(), torch.zeros_like(VALUES).npu()
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        between = empty()
        start(probe(kernel=kernel), x, between, None)
        start(probe(kernel=kernel), between, y, None)
    assert not y.cpu().any()
    for values in (VALUES, VALUES * 3):
        x.copy_(values)
        graph.replay()
        assert torch.equal(y.cpu(), values + 2)


def test_a_launch_writes_nothing_to_the_run_log():
    x = empty()
    torch.npu.synchronize()
    before = RUNTIME.standin_logged_lines()
    for kernel in ("probe", "mixed_probe"):
        start(probe(kernel=kernel), x, x, None)
    torch.npu.synchronize()
    assert RUNTIME.standin_logged_lines() == before


def test_a_view_is_passed_at_its_offset():
    y = torch.zeros_like(VALUES).npu()
    start(probe(8), VALUES.npu()[5:], y[56:], None)
    assert y.cpu().tolist() == [0] * 56 + list(range(6, 14))


def test_tensors_live_until_their_launch_and_no_longer():
    x, y = VALUES.npu(), empty()
    storage = StorageWeakRef(x.untyped_storage())
    with held_queue():
        start(probe(), x, y, None)
        del x
        assert not storage.expired()
    deadline = time.monotonic() + 10
    while not storage.expired() and time.monotonic() < deadline:
        time.sleep(0.001)
    assert storage.expired()


def test_host_mapped_memory_is_written_read_and_freed_in_flight():
    mapped = torch_npu.empty_with_swapped_memory([64], dtype=torch.uint8, device="npu")
    x, y = VALUES.npu(), empty()
    with held_queue():
        start(probe(), x, mapped, None)
        start(probe(), mapped, y, None)
        del mapped
    assert torch.equal(y.cpu(), VALUES + 2)


def test_the_chip_comes_from_the_device_and_follows_the_streams_limit():
    backend = _backend.kernels_for(empty())
    chip = backend.chip
    assert (chip.vector_cores, chip.cube_cores, chip.ub_bytes) == (40, 20, 188160)
    stream = torch.npu.Stream()
    torch.npu.set_stream_limit(stream, cube_num=4, vector_num=8)
    with torch.npu.stream(stream):
        assert (backend.chip.vector_cores, backend.chip.cube_cores) == (8, 4)
        with pytest.raises(ValueError, match="1 to 8 blocks"):
            start(probe(blocks=9), empty(), empty(), None)


@pytest.mark.parametrize("reported", [None, 131072, 221184])
def test_ub_is_not_the_runtimes_figure_for_simt(monkeypatch, reported):
    monkeypatch.delenv("STANDIN_UB", raising=False)
    if reported:
        monkeypatch.setenv("STANDIN_UB", str(reported))
    value = ctypes.c_int64(-1)
    assert RUNTIME.aclrtGetDeviceInfo(0, UBUF_PER_VECTOR_CORE, ctypes.byref(value)) == 0
    assert value.value == (reported or 0)
    assert _device.NpuBackend(0).chip.ub_bytes == 188160


def test_saturation_mode_is_refused():
    done = in_own_process("how_started('npu:0')", INF_NAN_MODE_FORCE_DISABLE="1")
    assert "saturation mode. Unset INF_NAN_MODE_FORCE_DISABLE" in done.stderr


def test_an_operator_converts_private_inputs_but_not_outputs():
    seen = []

    def run(x, out, *, y):
        seen.extend(torch_npu.get_npu_format(tensor) == FRACTAL_NZ for tensor in (x, out, y))

    define("formats(Tensor x, Tensor(a!) out, *, Tensor y) -> ()", run, lambda x, out, y: None)
    torch.ops.hans.formats(private(), private(), y=private())
    assert seen == [False, True, False]


@pytest.mark.parametrize(
    ("launch", "others", "message"),
    [
        (probe(), lambda: (private(), None), "private format"),
        (probe(), lambda: (empty()[::2], None), "must be contiguous"),
        (probe(), lambda: (empty("npu:1"), None), "on npu:1, not npu:0"),
        (probe(), lambda: (empty("cpu"), None), "on cpu, not npu:0"),
        (probe(), lambda: (empty(),), "takes 3 buffers"),
        (probe(kernel="absent"), lambda: (empty(), None), "no kernel is named absent"),
        (probe(blocks=0), lambda: (empty(), None), "1 to 40 blocks"),
        (probe(blocks=41), lambda: (empty(), None), "1 to 40 blocks"),
    ],
)
def test_a_bad_launch_is_refused_before_the_queue(launch, others, message):
    with pytest.raises(ValueError, match=message):
        start(launch, empty(), *others())
    assert how_started("npu:0").blocks == 3


@pytest.mark.parametrize("soc", ["Ascend910B4-1", "Ascend910B2C", "Ascend910_9382"])
def test_a2_and_a3_parts_are_accepted(monkeypatch, soc):
    monkeypatch.setenv("STANDIN_SOC", soc)
    assert _device.NpuBackend(0).soc == soc


@pytest.mark.parametrize("soc", ["Ascend310P3", "Ascend910B"])
def test_another_chip_is_refused(monkeypatch, soc):
    monkeypatch.setenv("STANDIN_SOC", soc)
    with pytest.raises(RuntimeError, match="Move the tensor to the CPU"):
        _device.NpuBackend(0)


@pytest.mark.parametrize(
    ("dtype", "most_dims"), [(torch.int16, 5), (torch.int32, 8), (torch.float8_e4m3fn, 0)]
)
def test_the_simulated_card_refuses_copies_that_cann_does(dtype, most_dims):
    for dims in range(1, 10):
        x = torch.empty([2] * dims, dtype=dtype, device="npu")
        with pytest.raises(Unsupported) if dims > most_dims else contextlib.nullcontext():
            require_supported(torch.ops.aten.copy_.default, (x, x), {})


def test_the_simulated_card_refuses_the_package_an_operator_without_limits():
    names = {"check": require_supported, "operator": torch.ops.aten.erf.default, "x": empty()}
    exec("check(operator, (x,), {})", names | {"__name__": "a_test"})
    with pytest.raises(Unsupported, match="add its limits"):
        exec("check(operator, (x,), {})", names | {"__name__": "hans_npu.ops"})


def test_a_950_gets_its_own_kernels(monkeypatch):
    x = VALUES.npu()
    y, notes = empty(), torch.ones(5, dtype=torch.int64).npu()
    with monkeypatch.context() as patch:
        patch.setenv("STANDIN_SOC", "Ascend950PR_9599")
        backend = _device.NpuBackend(0)
    try:
        assert (backend.chip.arch, backend.chip.ub_bytes) == (3510, 248 * 1024)
        backend.launch(probe(kernel="mixed_probe"), x, y, notes)
        assert torch.equal(y.cpu(), VALUES + 1)
        assert notes.cpu()[-1] == 0  # Its flags have no address.
        with pytest.raises(ValueError, match="in this build for the Ascend 950"):
            backend.launch(probe(kernel="absent"), x, y, None)
    finally:
        _device.NpuBackend(0)


def test_a_card_whose_kernels_were_not_built_says_how_to_build_them(monkeypatch):
    assert not _device.module().open_kernels(2002)
    monkeypatch.setenv("STANDIN_SOC", "Ascend950DT_9581")
    monkeypatch.setattr(_device.module(), "open_kernels", lambda arch: arch == 2201)
    with pytest.raises(RuntimeError, match=r"ARCHITECTURES=dav-3510, .*pip install"):
        _device.NpuBackend(0)


def test_a_build_without_the_module_says_how_to_get_it(monkeypatch):
    monkeypatch.setattr(_device, "is_built", lambda: False)
    _device.module.cache_clear()
    with pytest.raises(RuntimeError, match=r"no NPU module.*--no-build-isolation"):
        _backend.plain(empty())


def test_a_module_built_for_another_torch_is_refused(monkeypatch):
    monkeypatch.setattr(torch, "__version__", "2.1.0")
    _device.module.cache_clear()
    with pytest.raises(RuntimeError, match=r"built for torch .*, not 2\.1\.0"):
        _device.module()


@pytest.mark.parametrize("failure", [TO_LOAD, TO_LAUNCH])
def test_a_failed_start_surfaces_at_the_next_wait(failure):
    # torch_npu's queue does not recover.
    done = in_own_process(f"how_started('npu:0', failure={failure})")
    assert done.returncode == 1
    assert "operator name is probe" in done.stderr


def test_the_emulator_copies_buffers_in_and_out():
    x, y = VALUES.clone(), torch.zeros_like(VALUES)
    with hans_npu.cann.emulate():
        start(probe(8), x, y, None)
        with pytest.raises(RuntimeError, match="no kernel is named absent"):
            start(probe(kernel="absent"), x, y, None)
    assert _backend.kernels_for(x) is None
    assert torch.equal(x, VALUES)
    assert y.tolist() == list(range(1, 9)) + [0] * 56


def test_the_emulator_gives_a_mixed_kernel_memory_for_its_flags():
    with hans_npu.cann.emulate():
        assert how_started("cpu", kernel="mixed_probe").flag_base != 0
        with pytest.raises(ValueError, match="1 to 24 blocks"):
            how_started("cpu", kernel="mixed_probe", blocks=25)
