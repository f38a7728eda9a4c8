"""What `kv_connector_extra_config` may say."""

import dataclasses
from collections.abc import Mapping
from typing import Any


@dataclasses.dataclass(frozen=True)
class Options:
    host_bytes: int = 4 << 30
    folder: str | None = None
    folder_bytes: int = 64 << 30
    staging_bytes: int = 256 << 20
    share_with_group: bool = False

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Options":
        fields = {field.name: field.type for field in dataclasses.fields(cls)}
        values = {}
        for name, value in given.items():
            if name not in fields:
                raise ValueError(f"HansConnector has no option {name!r}: use {', '.join(fields)}")
            if fields[name] is int:
                # JSON's 4e9 is a float.
                if type(value) not in (int, float) or not 0 <= value < 2**63:
                    raise ValueError(f"{name} must be a number of bytes, not {value!r}")
                value = int(value)
            elif not isinstance(value, fields[name]) or value == "":  # type: ignore[arg-type]
                kind = "true or false" if fields[name] is bool else "a path"
                raise ValueError(f"{name} must be {kind}, not {value!r}")
            values[name] = value
        return cls(**values)
