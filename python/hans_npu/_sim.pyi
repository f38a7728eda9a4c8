from typing import Any

CYCLES_PER_SECOND: float
L2_BYTES_PER_SECOND: float
MEMORY_BYTES_PER_SECOND: float
SORT_CYCLES_PER_ELEMENT: float

def memory_bytes_per_second(soc: str) -> float: ...
def kernel_names(arch: int = 2201) -> list[str]: ...
def launch(
    name: str,
    blocks: int,
    plan: bytes,
    buffers: list[tuple[int, int, int, list[tuple[int, int]] | None, bool]],
    soc: str,
    chip: tuple[int, int, int],
    vendor: bool,
    timing_only: bool,
    traced_cores: int,
    mutation: tuple[str, str, int, bool] | None,
    /,
) -> dict[str, Any]: ...
