"""What the scheduler and the ranks tell each other at each step."""

import dataclasses
from typing import NamedTuple


class Rank(NamedTuple):
    layout: str  # Whatever gives a meaning to the bytes of this rank's blocks.
    updates: int  # How often its weights may have changed.


class Blocks(NamedTuple):
    keys: list[bytes]
    ids: list[int]  # Their places in vLLM's cache.


@dataclasses.dataclass
class Orders:
    # The ranks for which the keys were made. One that has changed since ignores the keys.
    ranks: dict[int, Rank] = dataclasses.field(default_factory=dict)
    lookups: dict[int, list[bytes]] = dataclasses.field(default_factory=dict)
    loads: dict[str, Blocks] = dataclasses.field(default_factory=dict)
    saves: list[Blocks] = dataclasses.field(default_factory=list)
    used: list[bytes] = dataclasses.field(default_factory=list)  # The most recent comes last.
    idle: bool = False  # The step computes nothing.


@dataclasses.dataclass
class Answers:
    changed: dict[int, Rank] = dataclasses.field(default_factory=dict)
    # For each lookup, how many of its first keys are stored.
    found: dict[int, int] = dataclasses.field(default_factory=dict)

    def aggregate(self, other: "Answers") -> "Answers":
        """A block is stored only if every rank has its part."""
        found = {
            lookup: min(self.found.get(lookup, 0), other.found.get(lookup, 0))
            for lookup in self.found | other.found
        }
        return type(self)(self.changed | other.changed, found)
