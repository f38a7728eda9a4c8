"""Moves HANS streams between the operators and the NumPy reference."""

import numpy as np
import torch

import hans_npu
from hans_npu.reference.hans import Stream

DTYPES = (torch.bfloat16, torch.float16, torch.float32)
DTYPE_OF_SIZE = {2: torch.bfloat16, 4: torch.float32}


def as_tensor(words, dtype=None, device="cpu"):
    signed = torch.from_numpy(words.view(f"i{words.itemsize}").copy())
    return signed.view(dtype or DTYPE_OF_SIZE[words.itemsize]).to(device)


def as_words(tensor):
    signed = tensor.detach().cpu().view({2: torch.int16, 4: torch.int32}[tensor.itemsize])
    return signed.numpy().view(f"u{tensor.itemsize}")


def same_bits(a, b):
    return a.dtype == b.dtype and np.array_equal(as_words(a), as_words(b))


def weights(*shape, dtype=torch.bfloat16, device="cpu", seed=0):
    generator = torch.Generator().manual_seed(seed)
    return (0.05 * torch.randn(shape, generator=generator)).to(dtype).to(device)


def zeroed_buffers(x, *, var_bytes=None, **options):
    """Keyword arguments for `encode.out`, as bytes."""
    sizes = hans_npu.hans_buffer_sizes(x.numel(), x.dtype, **options)._asdict()
    if var_bytes is not None:
        sizes["var"] = var_bytes
    buffers = {name: x.new_zeros(size, dtype=torch.uint8) for name, size in sizes.items()}
    return {"pdf": x.new_zeros(256, dtype=torch.int32), **buffers}


def encode(backend, words, *, fixed_bytes, pdf, reshuff, cores, var_bytes=None, dtype=None):
    """Like the reference's `encode`, but for the length of `var`."""
    x = as_tensor(words, dtype, backend.device)
    options = {"reshuff": reshuff, "cores": cores}
    buffers = zeroed_buffers(x, fixed_bytes=fixed_bytes, var_bytes=var_bytes, **options)
    if pdf is not None:
        buffers["pdf"].copy_(torch.from_numpy(pdf))
    status = x.new_zeros(1, dtype=torch.int32)
    with backend.active():
        torch.ops.hans.encode.out(x, **buffers, **options, statistic=pdf is None, status=status)
    assert status.item() == 0
    assert np.array_equal(as_words(x), words)
    return Stream(*(buffer.cpu().numpy() for buffer in buffers.values()))


def decode(backend, stream, like, *, reshuff):
    """The words of a stream, or None if the backend refuses it in the way that it should."""
    buffers = [torch.from_numpy(array.copy()).to(backend.device) for array in stream]
    status = torch.zeros(1, dtype=torch.int32, device=backend.device)
    dtype = DTYPE_OF_SIZE[like.itemsize]
    try:
        with backend.active():
            out = torch.ops.hans.decode(*buffers, like.shape, dtype, reshuff, status=status)
    except hans_npu.CorruptDataError:
        assert not backend.runs_kernels
        return None
    return None if status.item() else as_words(out)
