"""The backend that `simulate()` puts in place of the CPU code."""

import contextlib
import json
import os
import weakref
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Literal

import torch

from hans_npu import _sim
from hans_npu._core import Chip, Launch
from hans_npu._runtime import backend
from hans_npu._runtime.memory import address, span
from hans_npu.simulator.cost import Cost, Line
from hans_npu.simulator.trace import Timeline, trace_events

DEFAULT_SOC = "Ascend910B1"

Profile = Literal["strict", "vendor"]
ByteRanges = list[tuple[int, int]]


class SimulationError(RuntimeError):
    """A simulated kernel did something that a chip would get wrong, or might.

    Args:
        message: The source line, the instruction and what it did.
        kind: The check that failed, such as "overrun" or "unordered". It is kept as `error.kind`.
    """

    def __init__(self, message: str, kind: str = "") -> None:
        super().__init__(message)
        self.kind = kind


class Observer:
    """Lets the mutation check see, and alter, the simulations that other code starts."""

    def __init__(self, mutation: tuple[str, str, int, bool] | None) -> None:
        self.mutation = mutation  # The fields of Mutation, in op_sim/core/launch.h.
        self.launches: list[Cost] = []


observer: ContextVar[Observer | None] = ContextVar("observer", default=None)


class Simulation:
    """A simulated chip, and the modelled cost of every launch on it so far. `simulate` makes one.

    Attributes:
        chip: Its `vector_cores`, `cube_cores`, `ub_bytes` and `arch`.
        soc: Its name.
        launches: A `Cost` for each launch, in order.
    """

    def __init__(
        self, chip: Chip, profile: Profile, traced_cores: int, soc: str = DEFAULT_SOC
    ) -> None:
        self.chip = chip
        self.soc = soc
        self.launches: list[Cost] = []
        self._profile = profile
        self._traced_cores = traced_cores
        self._timelines: list[Timeline] = []
        self._in_l2: tuple[torch.Tensor, ...] = ()
        # The last launch's buffers, each with its undefined bytes if it was the workspace.
        self._last_buffers: list[tuple[weakref.ref[torch.Tensor], ByteRanges | None]] = []

    @property
    def cost(self) -> Cost:
        """The `Cost` of all launches, one after another."""
        return Cost.total(self.launches)

    def keep_in_l2(self, *tensors: torch.Tensor) -> None:
        """Start each later launch with these tensors, and no others, in the chip's L2 cache."""
        self._in_l2 = tensors

    def launch(self, launch: Launch, *buffers: torch.Tensor | None) -> None:
        """Start the kernel that a tiling function planned. The operators call this."""
        workspace = None
        for index, buffer in enumerate(buffers):
            if buffer is None or buffer.dtype != torch.uint8:
                continue
            if buffer.numel() == launch.workspace_bytes:
                workspace = index
        self.run(launch.kernel, launch.blocks, launch.plan, *buffers, workspace=workspace)

    def run(
        self,
        kernel: str,
        blocks: int,
        plan: bytes,
        *buffers: torch.Tensor | None,
        workspace: int | None = None,
        timing_only: bool = False,
    ) -> Cost:
        """Start a kernel by name, as a test of one kernel does.

        Args:
            kernel: The name under which it is registered.
            blocks: How many cores, or groups of cores in a mixed kernel, run it.
            plan: The bytes of its last argument.
            *buffers: Its other arguments, as contiguous tensors or None.
            workspace: The index of the buffer that starts undefined, and may end so.
            timing_only: Let copies and the cube take their time, but move no data.

        Returns:
            The `Cost` of the launch.

        Raises:
            SimulationError: The kernel broke one of the chip's rules.
        """
        watcher = observer.get()
        undefined = [self._undefined(buffer, i == workspace) for i, buffer in enumerate(buffers)]
        result = _sim.launch(
            kernel,
            blocks,
            plan,
            [(*_place(x, i), undefined[i], self._is_in_l2(x)) for i, x in enumerate(buffers)],
            self.soc,
            (self.chip.vector_cores, self.chip.cube_cores, self.chip.ub_bytes),
            self._profile == "vendor",
            timing_only,
            self._traced_cores,
            watcher.mutation if watcher else None,
        )
        if "fault" in result:
            raise SimulationError(f"{result['message']} in kernel {kernel}", result["fault"])
        left, slices = result.pop("undefined_workspace"), result.pop("slices")
        self._last_buffers = [
            (weakref.ref(buffer), None if before is None else left)
            for buffer, before in zip(buffers, undefined, strict=True)
            if buffer is not None
        ]
        lines = [Line(*fields) for fields in result.pop("lines")]
        cost = Cost(name=kernel, lines=lines, **result)
        self.launches.append(cost)
        if self._traced_cores:
            self._timelines.append(Timeline(cost, slices))
        if watcher:
            watcher.launches.append(cost)
        return cost

    def _is_in_l2(self, buffer: torch.Tensor | None) -> bool:
        return buffer is not None and any(
            0 <= address(buffer) - address(kept) < kept.nbytes for kept in self._in_l2
        )

    def _undefined(self, buffer: torch.Tensor | None, is_workspace: bool) -> ByteRanges | None:
        """A workspace that goes straight on to another launch keeps what the last one left."""
        if buffer is None:
            return None
        for last, left in self._last_buffers:
            if last() is buffer:
                return [] if left is None and is_workspace else left
        return [(0, buffer.nbytes)] if is_workspace else None

    def write_trace(self, path: str | os.PathLike[str]) -> None:
        """Write the modelled timeline as a file for ui.perfetto.dev. It needs `traced_cores`."""
        if not self._traced_cores:
            raise ValueError("nothing was traced: pass traced_cores=1 or more to simulate()")
        with open(path, "w", encoding="utf-8") as file:
            json.dump({"traceEvents": trace_events(self._timelines), "displayTimeUnit": "ns"}, file)


def _place(buffer: torch.Tensor | None, index: int) -> tuple[int, int, int]:
    if buffer is None:
        return 0, 0, 0
    start, size = span(buffer, f"buffer {index} of a simulated kernel")
    return start, size, int(buffer.storage_offset()) * buffer.element_size()


@contextlib.contextmanager
def simulate(
    soc: str = DEFAULT_SOC,
    cores: int | None = None,
    *,
    profile: Profile = "strict",
    traced_cores: int = 0,
) -> Iterator[Simulation]:
    """Run this thread's CPU tensors through the NPU kernels, inside a `with` block.

    Args:
        soc: The chip to simulate, as CANN names it, such as "Ascend910B4" or "Ascend950PR".
        cores: Leave the chip only this many vector cores, and half as many cube cores.
        profile: "strict", or "vendor" for kernels that rely on CANN's compiler to order their
            instructions.
        traced_cores: How many cores keep a timeline for `Simulation.write_trace`.

    Returns:
        A context manager that gives the `Simulation`.

    Raises:
        SimulationError: From an operator in the block, if its kernel breaks one of the chip's
            rules.
    """
    chip = Chip.named(soc)
    if cores is not None:
        if not 1 <= cores <= chip.vector_cores:
            raise ValueError(f"cores must be from 1 to {chip.vector_cores} on {soc}, not {cores}")
        chip = Chip(cores, max(cores // 2, 1), chip.ub_bytes, chip.arch)
    if profile not in ("strict", "vendor"):
        raise ValueError(f"profile must be 'strict' or 'vendor', not {profile!r}")
    if traced_cores < 0:
        raise ValueError(f"traced_cores must not be negative, but is {traced_cores}")
    simulation = Simulation(
        chip, profile, min(traced_cores, chip.vector_cores + chip.cube_cores), soc
    )
    token = backend.simulator.set(simulation)
    try:
        yield simulation
    finally:
        backend.simulator.reset(token)
