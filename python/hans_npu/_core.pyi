from typing import Any

class CorruptDataError(ValueError): ...

class Chip:
    vector_cores: int
    cube_cores: int
    ub_bytes: int
    def __init__(self, vector_cores: int, cube_cores: int, ub_bytes: int) -> None: ...
    @staticmethod
    def named(soc: str) -> Chip: ...

class Launch:
    kernel: str
    blocks: int
    plan: bytes
    workspace_bytes: int

# Each operator's functions are declared by its file in op_host/bindings.
def __getattr__(name: str) -> Any: ...
