"""Objects that an earlier release pickled."""

import dataclasses
from typing import Any


def set_state(self: Any, state: dict[str, Any]) -> None:
    """`__setstate__` for a dataclass. A field that was added since gets its default."""
    for field in dataclasses.fields(self):
        if field.default_factory is not dataclasses.MISSING:
            vars(self)[field.name] = field.default_factory()
    vars(self).update(state)
