"""Modelled timelines in the JSON trace format that Perfetto reads."""

from collections.abc import Sequence
from typing import NamedTuple

from hans_npu.simulator.cost import Cost

_LAUNCHES = 0  # The process whose one track shows whole launches; core n is process n + 1.

Event = dict[str, object]


class Timeline(NamedTuple):
    cost: Cost
    slices: list[tuple[int, int, float, float]]  # Core, index into cost.lines, start, cycles.


def trace_events(timelines: Sequence[Timeline]) -> list[Event]:
    events = [_name("process", _LAUNCHES, 0, "launches (modelled)")]
    tracks: dict[tuple[int, str], int] = {}
    origin = 0.0
    for cost, slices in timelines:
        cycle = 1e6 / cost.cycles_per_second  # In microseconds.
        events.append(_slice(cost.name, _LAUNCHES, 0, origin, cost.cycles * cycle))
        for core, index, start, cycles in slices:
            line = cost.lines[index]
            track = tracks.setdefault((core, line.pipe), len(tracks) + 1)
            event = _slice(
                line.instruction, core + 1, track, origin + start * cycle, cycles * cycle
            )
            events.append(event | {"args": {"source": f"{line.file}:{line.line}"}})
        origin += cost.cycles * cycle
    for core in sorted({core for core, _ in tracks}):
        events.append(_name("process", core + 1, 0, f"core {core}"))
    events += [_name("thread", core + 1, track, pipe) for (core, pipe), track in tracks.items()]
    return events


def _slice(name: str, process: int, track: int, start: float, duration: float) -> Event:
    return {"ph": "X", "name": name, "pid": process, "tid": track, "ts": start, "dur": duration}


def _name(kind: str, process: int, track: int, name: str) -> Event:
    return {"ph": "M", "name": f"{kind}_name", "pid": process, "tid": track, "args": {"name": name}}
