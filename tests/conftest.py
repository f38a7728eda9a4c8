import contextlib
import dataclasses

import pytest
import torch
from hypothesis import settings

import hans_npu
from hans_npu.simulator.simulation import DEFAULT_SOC

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="run only the tests marked slow")
    parser.addoption("--require-npu", action="store_true", help="fail NPU cases, not skip them")
    parser.addoption("--soc", default=DEFAULT_SOC, help="the chip that the sim backend simulates")


def pytest_collection_modifyitems(config, items):
    wanted = config.getoption("--slow")
    others = [item for item in items if bool(item.get_closest_marker("slow")) != wanted]
    config.hook.pytest_deselected(items=others)
    items[:] = [item for item in items if bool(item.get_closest_marker("slow")) == wanted]


@dataclasses.dataclass(frozen=True)
class Backend:
    name: str
    device: str
    soc: str

    @property
    def runs_kernels(self):
        return self.name != "cpu"

    def active(self):
        """Operators called inside this context, on tensors on `device`, use this backend."""
        return hans_npu.simulate(self.soc) if self.name == "sim" else contextlib.nullcontext()

    def opcheck(self, *arguments):
        """torch.library.opcheck, less the autograd check on an NPU, where torch has none."""
        checks = ["test_schema", "test_faketensor", "test_aot_dispatch_dynamic"]
        checks += [] if self.device == "npu" else ["test_autograd_registration"]
        torch.library.opcheck(*arguments, test_utils=checks)


def _backend(request):
    if request.param == "npu" and not (hasattr(torch, "npu") and torch.npu.is_available()):
        stop = pytest.fail if request.config.getoption("--require-npu") else pytest.skip
        stop("no Ascend NPU is available")
    device = "npu" if request.param == "npu" else "cpu"
    return Backend(request.param, device, request.config.getoption("--soc"))


@pytest.fixture(scope="session")
def soc(request):
    """For a test that calls `simulate` itself."""
    return request.config.getoption("--soc")


@pytest.fixture(scope="session", params=["cpu", "sim", "npu"])
def backend(request):
    return _backend(request)


@pytest.fixture(scope="session", params=["sim", "npu"])
def kernel_backend(request):
    return _backend(request)


@pytest.fixture(scope="session", params=["npu"])
def npu_backend(request):
    return _backend(request)


@pytest.fixture(params=hans_npu.cpu.paths())
def cpu_path(request):
    with hans_npu.cpu.force_path(request.param):
        yield request.param
