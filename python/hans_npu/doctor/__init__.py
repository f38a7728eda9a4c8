"""What this installation found and built, and whether each backend agrees with the reference."""

import contextlib
import dataclasses
import functools
import importlib.metadata
import os
import platform
from collections.abc import Callable, Iterator
from typing import Any, Literal

import torch

import hans_npu
from hans_npu import cann, cpu
from hans_npu._runtime.backend import serving_cpu_tensors
from hans_npu._runtime.device import backend as npu_backend
from hans_npu.doctor._selftests import SELF_TESTS

__all__ = ["Check", "Report", "diagnose"]

Activate = Callable[[], contextlib.AbstractContextManager[Any]]


@dataclasses.dataclass(frozen=True)
class Check:
    """The result of testing one operator on one backend.

    Attributes:
        backend: Where it ran, such as "cpu (avx2)", "simulator" or "npu:0".
        operator: What ran. It is "all" if the backend is absent or does not start.
        outcome: "passed", "failed" or "skipped".
        detail: The error, or the reason for skipping.
    """

    backend: str
    operator: str
    outcome: Literal["passed", "failed", "skipped"]
    detail: str = ""


@dataclasses.dataclass(frozen=True)
class Report:
    """What `diagnose` found.

    Attributes:
        facts: The versions, processors and chips, by name.
        checks: A `Check` for each operator on each backend.
    """

    facts: dict[str, str]
    checks: list[Check]

    @property
    def ok(self) -> bool:
        """Whether no check failed."""
        return all(check.outcome != "failed" for check in self.checks)


def diagnose() -> Report:
    """Test every operator on every backend of this machine, as `hans-npu doctor` does.

    Returns:
        A `Report`. A failure is recorded there, and is not raised.
    """
    report = Report(_facts(), [])
    for path in cpu.paths():
        report.checks.extend(_test(f"cpu ({path})", "cpu", functools.partial(_on_cpu, path)))
    report.checks.extend(_test("simulator", "cpu", hans_npu.simulate))
    on_a_950 = functools.partial(hans_npu.simulate, "Ascend950PR")
    report.checks.extend(_test("simulator (950)", "cpu", on_a_950))
    if (mode := cann.run_mode()) in ("cpu", "sim"):
        report.checks.extend(_test(f"CANN's {mode} mode", "cpu", cann.emulate))
    _test_npus(report)
    return report


def _facts() -> dict[str, str]:
    mode = cann.run_mode()
    return {
        **{name: _version(name) for name in ("hans_npu", "torch", "torch_npu")},
        "Python": platform.python_version(),
        "host": platform.platform(),
        "CPU paths": ", ".join(cpu.paths()),
        "CPU threads": str(torch.get_num_threads()),
        "CANN": os.environ.get("ASCEND_HOME_PATH") or "not found (ASCEND_HOME_PATH is not set)",
        "kernels": f"built with CANN, run mode {mode}" if mode else "built for the simulator only",
    }


def _version(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return "not installed"


@contextlib.contextmanager
def _on_cpu(path: str) -> Iterator[None]:
    with serving_cpu_tensors(None), cpu.force_path(path):
        yield


def _test(backend: str, device: str, activate: Activate) -> Iterator[Check]:
    for operator, self_test in SELF_TESTS.items():
        try:
            with activate():
                self_test(device)
        except Exception as error:
            yield Check(backend, operator, "failed", f"{type(error).__name__}: {error}")
        else:
            yield Check(backend, operator, "passed")


def _test_npus(report: Report) -> None:
    npu = getattr(torch, "npu", None)  # torch_npu adds it.
    if npu is None or not npu.is_available():
        reason = "torch_npu is not loaded" if npu is None else "torch_npu finds no device"
        report.checks.append(Check("npu", "all", "skipped", reason))
        return
    for index in range(npu.device_count()):
        device = f"npu:{index}"
        try:
            npu.init()
            backend = npu_backend(index)
            chip = backend.chip
        except RuntimeError as error:
            report.checks.append(Check(device, "all", "failed", str(error)))
            continue
        report.facts[device] = (
            f"{backend.soc} (dav-{chip.arch}), {chip.vector_cores} vector and "
            f"{chip.cube_cores} cube cores, {chip.ub_bytes} bytes of UB for kernels"
        )
        report.checks.extend(_test(device, device, contextlib.nullcontext))
