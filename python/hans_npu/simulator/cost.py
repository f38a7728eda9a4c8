"""What launches would cost on a chip, by the model in op_sim/timing. Nothing is measured."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hans_npu._runtime.pickles import set_state
from hans_npu._sim import CYCLES_PER_SECOND


class Line(NamedTuple):
    """One instruction at one line of a kernel, summed over all cores.

    Attributes:
        file: The kernel's source file.
        line: The line in that file.
        instruction: The name of the AscendC call.
        pipe: The pipe that runs it, such as "V" or "MTE2".
        role: "work", "barrier", "wait", or "fence" for a wait straight after its set.
        calls: How often it ran.
        cycles: How long it kept its pipe busy.
        conflict_cycles: What bank conflicts in the Unified Buffer added.
        stall_cycles: How long it waited.
    """

    file: str
    line: int
    instruction: str
    pipe: str
    role: str
    calls: int
    cycles: float
    conflict_cycles: float
    stall_cycles: float


def merge_lines(lines: Iterable[Line]) -> list[Line]:
    merged: dict[tuple[str, int, str, str], Line] = {}
    for line in lines:
        if old := merged.get(line[:4]):
            line = line._replace(
                role=old.role if old.role == "wait" or line.role == "work" else line.role,
                calls=old.calls + line.calls,
                cycles=old.cycles + line.cycles,
                conflict_cycles=old.conflict_cycles + line.conflict_cycles,
                stall_cycles=old.stall_cycles + line.stall_cycles,
            )
        merged[line[:4]] = line
    return list(merged.values())


def _summed(tables: Iterable[dict[str, float]]) -> dict[str, float]:
    total: dict[str, float] = {}
    for table in tables:
        total |= {pipe: total.get(pipe, 0.0) + cycles for pipe, cycles in table.items()}
    return total


@dataclass(frozen=True)
class Cost:
    """What one launch, or several in a row, would cost on a chip. Print it for a summary.

    Every time is modelled. None is measured.

    Attributes:
        name: The name of the kernel, or the names of several.
        cycles: The time from the launch until the last core ends.
        memory_stall_cycles: What memory and the other cores' traffic added to the slowest core's
            copies, and the wait for the last writes.
        core_cycles: The slowest core's time.
        pipe_cycles: How long each pipe of the slowest core was busy.
        bytes_read: The bytes that all cores read from global memory, through the L2 cache.
        bytes_written: The bytes that they wrote there.
        lines: A `Line` for each instruction in the source.
        warnings: What the simulator let pass, but a chip or CANN's tools might not.
        cycles_per_second: The chip's clock rate.
        memory_bytes: The bytes that passed between the L2 cache and memory.
        cube_cycles: As `pipe_cycles`, for the busiest cube core.
        vector_cycles: As `pipe_cycles`, for the busiest vector core.
    """

    name: str
    cycles: float
    memory_stall_cycles: float
    core_cycles: float
    pipe_cycles: dict[str, float]
    bytes_read: int
    bytes_written: int
    lines: list[Line]
    warnings: list[str]
    cycles_per_second: float = CYCLES_PER_SECOND
    memory_bytes: int = 0
    cube_cycles: dict[str, float] = field(default_factory=dict)
    vector_cycles: dict[str, float] = field(default_factory=dict)

    __setstate__ = set_state

    @staticmethod
    def total(launches: Sequence["Cost"]) -> "Cost":
        """Return the cost of these launches, run one after another."""
        names = Counter(launch.name for launch in launches)
        return Cost(
            name=", ".join(name if n == 1 else f"{n} x {name}" for name, n in names.items()),
            cycles=sum(launch.cycles for launch in launches),
            memory_stall_cycles=sum(launch.memory_stall_cycles for launch in launches),
            core_cycles=sum(launch.core_cycles for launch in launches),
            pipe_cycles=_summed(launch.pipe_cycles for launch in launches),
            bytes_read=sum(launch.bytes_read for launch in launches),
            bytes_written=sum(launch.bytes_written for launch in launches),
            lines=merge_lines(line for launch in launches for line in launch.lines),
            warnings=list(dict.fromkeys(text for launch in launches for text in launch.warnings)),
            cycles_per_second=launches[0].cycles_per_second if launches else CYCLES_PER_SECOND,
            memory_bytes=sum(launch.memory_bytes for launch in launches),
            cube_cycles=_summed(launch.cube_cycles for launch in launches),
            vector_cycles=_summed(launch.vector_cycles for launch in launches),
        )

    @property
    def seconds(self) -> float:
        """`cycles` at the chip's clock rate."""
        return self.cycles / self.cycles_per_second

    @property
    def overlap(self) -> float:
        """How many of the slowest core's pipes are busy at once, on average."""
        return sum(self.pipe_cycles.values()) / self.core_cycles if self.core_cycles else 0.0

    @property
    def conflict_cycles(self) -> float:
        """What bank conflicts in the Unified Buffer add, over all cores."""
        return sum(line.conflict_cycles for line in self.lines)

    def gb_per_s(self, nbytes: int | None = None) -> float:
        """Return the modelled rate for a job of `nbytes`, or by default for the bytes moved."""
        moved = self.bytes_read + self.bytes_written if nbytes is None else nbytes
        return moved / self.seconds / 1e9 if self.cycles else 0.0

    def profile(self, top: int = 20) -> str:
        """Return a table of the `top` source lines that keep a pipe busy or waiting longest."""
        lines = sorted(merge_lines(self.lines), key=lambda x: -(x.cycles + x.stall_cycles))[:top]
        rows = [f"{'busy':>12} {'conflicts':>11} {'waiting':>12} {'calls':>9}  pipe  instruction"]
        rows += [
            f"{x.cycles:12,.0f} {x.conflict_cycles:11,.0f} {x.stall_cycles:12,.0f} {x.calls:9,}  "
            f"{x.pipe:4}  {x.instruction} at {x.file}:{x.line}"
            for x in lines
        ]
        return "\n".join(rows)

    def _shares(self, pipes: dict[str, float]) -> str:
        return ", ".join(
            f"{pipe} {cycles:,.0f} ({cycles / self.core_cycles:.0%})"
            for pipe, cycles in pipes.items()
            if cycles
        )

    def __str__(self) -> str:
        if not self.cycles:
            return "no kernel has run"
        busy = self._shares(self.pipe_cycles)
        cube, vector = self._shares(self.cube_cycles), self._shares(self.vector_cycles)
        kinds = [f"  busiest cube core: {cube}", f"  busiest vector core: {vector}"]
        return "\n".join(
            [
                f"{self.name}: {self.cycles:,.0f} modelled cycles, {self.seconds * 1e6:,.1f} us",
                f"  slowest core: {self.core_cycles:,.0f}, overlap {self.overlap:.2f}; {busy}",
                *(kinds if cube and vector else []),
                f"  global memory: {self.bytes_read:,} B read, {self.bytes_written:,} B written, "
                f"{self.gb_per_s():,.0f} GB/s, {self.memory_stall_cycles:,.0f} cycles stalled",
                *(f"  warning: {text}" for text in self.warnings),
            ]
        )
