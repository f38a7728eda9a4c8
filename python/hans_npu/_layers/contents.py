"""The values of a compressed weight: a matrix, or a stack of them with one for each expert.

If the weight is `transposed`, its stream holds each matrix's transpose.
"""

import torch

from hans_npu._codecs import codec_named
from hans_npu._layers.step import step_status
from hans_npu._runtime.memory import has_memory
from hans_npu.compressed import CompressedTensor, compress

# Those from whose streams a product can be computed.
SERVING_CODECS = ("dense", "flat")


def require_codec(codec: str) -> None:
    if codec not in SERVING_CODECS:
        raise ValueError(f"codec must be {' or '.join(SERVING_CODECS)} for weights, not {codec!r}")


def shape_of(stored: CompressedTensor, transposed: bool) -> torch.Size:
    *experts, rows, columns = stored.shape
    return torch.Size((*experts, columns, rows)) if transposed else stored.shape


def encode(values: torch.Tensor, transposed: bool, codec: str) -> CompressedTensor:
    # A backward pass saves the stream, and may not save one that was made in inference mode.
    with torch.inference_mode(False), torch.no_grad():
        return compress(values.mT if transposed else values, codec)


def decode(stored: CompressedTensor, transposed: bool, rows: range | None = None) -> torch.Tensor:
    """Contiguous values: all, or some along the first dimension."""
    if transposed and stored.ndim == 2 and rows is not None:
        return decode(stored, transposed)[rows.start : rows.stop]
    rows = range(len(stored)) if rows is None else rows
    values = codec_named(stored.codec).decode_rows(stored, rows, step_status(stored.payload))
    return (values.mT if transposed else values).contiguous()


def gather(stored: CompressedTensor, transposed: bool, indices: torch.Tensor) -> torch.Tensor:
    """Some experts, or rows of a matrix that is not transposed."""
    values = codec_named(stored.codec).gather(stored, indices, step_status(stored.payload))
    return values.mT.contiguous() if transposed else values


def rewrite(stored: CompressedTensor, transposed: bool, values: torch.Tensor) -> None:
    stored.payload = encode(values, transposed, stored.codec).payload


def require_writable(stored: CompressedTensor) -> None:
    if not has_memory(stored.payload):
        raise RuntimeError("a compressed weight cannot be written in a compiled or traced function")
    if is_shared(stored):
        raise RuntimeError(
            "a compressed weight in shared memory cannot be written, since other processes would "
            "not see the change: write to a deepcopy, or call decompress_model first"
        )


def is_shared(stored: CompressedTensor) -> bool:
    return stored.payload.is_cpu and stored.payload.is_shared()
