"""The module that op_host/bindings builds. Each section follows one of its files."""

from collections.abc import Callable, Sequence
from typing import ClassVar, TypeAlias

_Span: TypeAlias = tuple[int, int]  # An address and a size in bytes.
_Layout: TypeAlias = tuple[int, Arrangement]  # The bytes of a word, and how they are arranged.

# module.cpp

class CorruptDataError(ValueError):
    """Compressed data is damaged, truncated or from a newer release."""

class Chip:
    vector_cores: int
    cube_cores: int
    ub_bytes: int
    arch: int  # 2201 for Atlas A2 and A3, 3510 for the Ascend 950.
    def __init__(
        self, vector_cores: int, cube_cores: int, ub_bytes: int, arch: int = 2201
    ) -> None: ...
    @staticmethod
    def named(soc: str, /) -> Chip: ...

class Launch:
    kernel: str
    blocks: int
    plan: bytes
    workspace_bytes: int

# cpu_path.cpp

def cpu_paths() -> list[str]: ...
def cpu_path() -> str: ...
def set_cpu_path(name: str, /) -> None: ...

# delta.cpp

DELTA_HEADER_BYTES: int
DELTA_BLOCK_BYTES: int
DELTA_ENTRY_BYTES: int
# Verdicts on a delta and its base. Any other says that it has changes to apply.
DELTA_DAMAGED: int
DELTA_WHOLE: int
DELTA_WRONG_BASE: int

def fingerprints(buffers: Sequence[_Span], threads: int, /) -> list[int]: ...

# A job is a layout, the words and the base. Returns whether a dense stream might be smaller.
def delta_encode(
    jobs: Sequence[tuple[_Layout, _Span, _Span]],
    threads: int,
    allocate: Callable[[list[int]], Sequence[_Span]],
    meanwhile: Callable[[], object] | None,
    /,
) -> list[bool]: ...

# A job is a layout, the stream and the base, and for `delta_apply` the words to write.
def delta_check(
    jobs: Sequence[tuple[_Layout, _Span, _Span]],
    threads: int,
    meanwhile: Callable[[], object] | None,
    /,
) -> list[int]: ...
def delta_apply(jobs: Sequence[tuple[_Layout, _Span, _Span, _Span]], threads: int, /) -> None: ...

# Both return whether the form is whole, and the base's fingerprint. The second reads the index too.
def delta_header(layout: _Layout, stream: _Span, words: int, /) -> tuple[bool, int]: ...
def delta_front(layout: _Layout, stream: _Span, words: int, /) -> tuple[bool, int]: ...
def delta_whole_header(
    layout: _Layout, words: int, base: int, body: int, body_bytes: int, /
) -> bytes: ...

# delta_tiling.cpp

class DeltaTask:
    __members__: ClassVar[dict[str, DeltaTask]]
    CHECK: ClassVar[DeltaTask]
    APPLY: ClassVar[DeltaTask]
    CHECK_AND_APPLY: ClassVar[DeltaTask]
    name: str
    value: int

def tile_delta_fingerprint(chip: Chip, nbytes: int, /) -> Launch: ...
def tile_delta_encode(chip: Chip, layout: _Layout, nbytes: int, /) -> Launch: ...
def tile_delta_decode(
    chip: Chip, layout: _Layout, nbytes: int, stream_bytes: int, task: DeltaTask, in_place: bool, /
) -> Launch: ...

# dense.cpp

DENSE_BLOCK_WORDS: int
DENSE_HEADER_BYTES: int
DENSE_ENTRY_BYTES: int
DENSE_TABLE_BYTES: int
DENSE_FRONT_BYTES: int

class Arrangement:
    __members__: ClassVar[dict[str, Arrangement]]
    BYTES: ClassVar[Arrangement]
    MINI_FLOAT: ClassVar[Arrangement]
    HALF: ClassVar[Arrangement]
    WIDE_FLOAT: ClassVar[Arrangement]
    name: str
    value: int

# A job is a layout, the words, the length of a row, a table and the stream.
def dense_encode(
    jobs: Sequence[tuple[_Layout, _Span, int, _Span, _Span]],
    threads: int,
    meanwhile: Callable[[], object] | None = None,
) -> list[int]: ...

# A job is a layout, the stream, the first word wanted and where the words go.
def dense_decode(
    jobs: Sequence[tuple[_Layout, _Span, int, _Span]],
    threads: int,
    meanwhile: Callable[[], object] | None = None,
) -> None: ...
def dense_gather(
    layout: _Layout,
    stream: _Span,
    rows: int,
    row_words: int,
    indices: _Span,
    words: _Span,
    threads: int,
    /,
) -> None: ...
def dense_linear(
    layout: _Layout,
    stream: _Span,
    width: int,
    columns: int,
    sizes: _Span,
    batch: int,
    x: _Span,
    out: _Span,
    threads: int,
    /,
) -> None: ...
def dense_sample(layout: _Layout, words: int, row_words: int, /) -> tuple[int, list[int]]: ...
def dense_fit(
    layout: _Layout, source: _Span, words: int, row_words: int, table: _Span, /
) -> None: ...
def dense_extent(
    layout: _Layout, stream: _Span, words: int, first: int, count: int, /
) -> tuple[int, int]: ...

# dense_tiling.cpp

def tile_dense_encode(chip: Chip, layout: _Layout, words: int, /) -> Launch: ...
def tile_dense_decode(
    chip: Chip, layout: _Layout, stream_bytes: int, first_word: int, words: int, /
) -> Launch: ...
def tile_dense_gather(
    chip: Chip, layout: _Layout, stream_bytes: int, rows: int, row_words: int, indices: int, /
) -> Launch: ...

# flat.cpp

FLAT_SLAB_COLUMNS: int
FLAT_TILE_COLUMNS: int

def flat_bound(rows: int, columns: int, /) -> int: ...
def flat_front_bytes(rows: int, columns: int, /) -> int: ...
def flat_size(stream: _Span, rows: int, columns: int, /) -> int: ...
def flat_extents(
    stream: _Span, rows: int, columns: int, first: int, count: int, /
) -> list[tuple[int, int]]: ...

# A job is the matrix, its rows and columns, and the stream.
def flat_encode(
    jobs: Sequence[tuple[_Span, int, int, _Span]],
    threads: int,
    meanwhile: Callable[[], object] | None = None,
) -> list[int]: ...

# A job is the stream, its rows and columns, the first row wanted and where the rows go.
def flat_decode(
    jobs: Sequence[tuple[_Span, int, int, int, _Span]],
    threads: int,
    meanwhile: Callable[[], object] | None = None,
) -> None: ...
def flat_gather(
    stream: _Span, rows: int, columns: int, indices: _Span, out: _Span, threads: int, /
) -> None: ...
def flat_linear(
    stream: _Span,
    width: int,
    columns: int,
    sizes: _Span,
    batch: int,
    x: _Span,
    bias: _Span,
    out: _Span,
    threads: int,
    /,
) -> None: ...
def flat_most_fused_batch() -> int: ...

# flat_tiling.cpp

def tile_flat_encode(chip: Chip, rows: int, columns: int, /) -> Launch: ...
def tile_flat_decode(
    chip: Chip, rows: int, columns: int, stream_bytes: int, first_row: int, count: int, /
) -> Launch: ...
def tile_flat_gather(
    chip: Chip, rows: int, columns: int, stream_bytes: int, indices: int, /
) -> Launch: ...

class FlatProductPlan:
    block: tuple[int, int]
    team: int
    stage_k: int
    def __init__(
        self, chip: Chip, m: int, n: int, k: int, groups: int | None, stream_bytes: int, /
    ) -> None: ...
    def launch(self, chip: Chip, /) -> Launch: ...

# hans_cpu.cpp

HANS_SYMBOLS: int
HANS_HEADER_BYTES: int
HANS_MAX_CORES: int
HANS_PORTABLE_CORES: int

def hans_worst_case_sizes(
    values: int, item_bytes: int, reshuff: bool, cores: int | None, fixed_bytes: int | None, /
) -> tuple[int, int, int]: ...
def hans_used_bytes(header: _Span, /) -> tuple[int, int]: ...
def hans_check_sizes(
    values: int, item_bytes: int, mantissa_bytes: int, fixed_bytes: int, /
) -> None: ...
def hans_check_split(values: int, vector_cores: int, reshuff: bool, fixed_bytes: int, /) -> int: ...
def hans_cpu_encode(
    values: _Span,
    item_bytes: int,
    pdf: _Span,
    mantissa: _Span,
    fixed: _Span,
    var: _Span,
    statistic: bool,
    reshuff: bool,
    cores: int,
    threads: int,
    /,
) -> None: ...
def hans_cpu_decode(
    values: _Span,
    item_bytes: int,
    pdf: _Span,
    mantissa: _Span,
    fixed: _Span,
    var: _Span,
    reshuff: bool,
    threads: int,
    /,
) -> None: ...

# hans_kernels.cpp

def plan_hans_encode(
    chip: Chip,
    values: int,
    item_bytes: int,
    fixed_bytes: int,
    var_bytes: int,
    reshuff: bool,
    statistic: bool,
    cores: int,
    /,
) -> tuple[Launch | None, Launch, Launch]: ...
def plan_hans_decode(
    chip: Chip, values: int, item_bytes: int, fixed_bytes: int, var_bytes: int, reshuff: bool, /
) -> Launch: ...

# matmul.cpp

class MatmulType:
    __members__: ClassVar[dict[str, MatmulType]]
    float16: ClassVar[MatmulType]
    bfloat16: ClassVar[MatmulType]
    int8: ClassVar[MatmulType]
    name: str
    value: int

class MatmulPlan:
    grid: tuple[int, int]
    tile: tuple[int, int]
    chunk_k: int
    step_k: int
    l0b_slots: int
    accumulators: int
    def __init__(
        self,
        chip: Chip,
        type: MatmulType,
        wide_result: bool,
        batch: int,
        m: int,
        n: int,
        k: int,
        transpose_a: bool,
        transpose_b: bool,
        batched_a: bool,
        batched_b: bool,
        /,
    ) -> None: ...
    def launch(self, chip: Chip, /) -> Launch: ...

# lasting.cpp

class _SizedBuffer:
    def __len__(self) -> int: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...

class LastingBlock(_SizedBuffer): ...

def lasting_block(size: int, /) -> LastingBlock: ...

# memory.cpp

def advise_huge_pages(memory: _Span, /) -> None: ...
def return_free_memory() -> None: ...

# read_file.cpp

def read_file(descriptor: int, threads: int, at: int, into: _Span, /) -> int: ...

# A job is a layout, the stream's size and where its words go. Each is stored from a place in the
# file, with a seed and a checksum for every chunk.
def dense_decode_file(
    descriptor: int,
    threads: int,
    jobs: Sequence[tuple[_Layout, int, _Span]],
    stored: Sequence[tuple[int, Sequence[tuple[int, int]]]],
    chunk_bytes: int,
    checksum: Callable[[memoryview, int], int],
    /,
) -> int: ...

# repeat_interleave.cpp

class RepeatCounts:
    total: int
    def __init__(self, values: _Span, width: int, threads: int, /) -> None: ...

def repeat_rows(
    rows: _Span, counts: RepeatCounts, row_bytes: int, out: _Span, threads: int, /
) -> None: ...
def repeat_rows_evenly(
    rows: _Span, count: int, row_bytes: int, out: _Span, threads: int, /
) -> None: ...
def tile_repeat_interleave(
    chip: Chip, batches: int, rows: int, row_bytes: int, total: int, count_bytes: int, /
) -> Launch: ...

# sort.cpp

class SortFormat:
    __members__: ClassVar[dict[str, SortFormat]]
    float16: ClassVar[SortFormat]
    bfloat16: ClassVar[SortFormat]
    float32: ClassVar[SortFormat]
    name: str
    value: int

def tile_sort(
    chip: Chip, rows: int, length: int, format: SortFormat, descending: bool, /
) -> Launch: ...

# splitter.cpp

class Split:
    cores: int
    tile: int
    def __init__(
        self,
        chip: Chip,
        total: int,
        grain: int,
        ub_bytes_per_item: int,
        ub_bytes_fixed: int,
        least_share: int,
        /,
    ) -> None: ...
    def share(self, core: int, /) -> tuple[int, int]: ...
