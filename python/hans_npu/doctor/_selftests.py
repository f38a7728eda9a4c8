"""One small run of each operator, judged by the reference. Each takes the device to run on."""

from collections.abc import Callable

import numpy as np
import torch

from hans_npu import _core, reference

# Enough for two cores and several blocks of each codec, with a ragged tail.
_VALUES = 70_001


class Mismatch(Exception):
    pass


def _require_same(what: str, got: torch.Tensor, expected: np.ndarray) -> None:
    ours = got.cpu().contiguous().reshape(-1).view(torch.uint8).numpy()
    theirs = np.ascontiguousarray(expected).reshape(-1).view(np.uint8)
    if ours.size != theirs.size:
        raise Mismatch(f"{what} has {ours.size} bytes, the reference's {theirs.size}")
    if (wrong := np.flatnonzero(ours != theirs)).size:
        raise Mismatch(f"{what} differs from the reference in {wrong.size} bytes, from {wrong[0]}")


def _weights(dtype: torch.dtype) -> tuple[torch.Tensor, np.ndarray]:
    """Normal values after a run of arbitrary bits, so NaNs and subnormals too; and their words."""
    random = np.random.default_rng(0)
    x = torch.from_numpy(random.normal(0, 0.02, _VALUES)).to(dtype)
    words = x.view(torch.uint8).numpy().view(f"<u{dtype.itemsize}")
    words[:1024] = np.frombuffer(random.bytes(1024 * dtype.itemsize), words.dtype)
    return x, words


def _hans(device: str) -> None:
    for dtype in (torch.bfloat16, torch.float32):
        x, words = _weights(dtype)
        stream = torch.ops.hans.encode(x.to(device), cores=2)
        pdf, mantissa, fixed, _ = stream
        expected = reference.hans.encode(words, fixed_bytes=fixed.nbytes, reshuff=True, cores=2)
        _require_same("pdf", pdf, expected.pdf)
        _require_same("mantissa", mantissa, expected.mantissa)
        _require_same("fixed", fixed, expected.fixed)
        _require_same("the decoded tensor", torch.ops.hans.decode(*stream, x.shape, dtype), words)


def _dense(device: str) -> None:
    arrangement = reference.dense.WIDE_FLOAT
    for dtype in (torch.bfloat16, torch.float32):
        x, words = _weights(dtype)
        table = reference.dense_table.fit(words, arrangement, _VALUES)
        padded = np.frombuffer(bytearray(table.ljust(_core.DENSE_TABLE_BYTES, b"\0")), np.uint8)
        stream, size = torch.ops.hans.dense_encode(x.to(device), _on(device, padded))
        stream = stream[: int(size)]
        expected = reference.dense.encode(words, arrangement, table)
        _require_same("the stream", stream, np.frombuffer(expected, np.uint8))
        decoded = torch.ops.hans.dense_decode(stream, x.shape, dtype)
        _require_same("the decoded tensor", decoded, words)


def _flat(device: str) -> None:
    x, words = _weights(torch.bfloat16)
    matrix = x[:-1].view(-1, 700)
    stream, size = torch.ops.hans.flat_encode(matrix.to(device))
    stream, expected = stream[: int(size)], reference.flat.encode(words[:-1].reshape(matrix.shape))
    _require_same("the stream", stream, np.frombuffer(expected, np.uint8))
    _require_same(
        "the decoded tensor", torch.ops.hans.flat_decode(stream, matrix.shape), words[:-1]
    )


def _flat_linear(device: str) -> None:
    # Small integers, so that every order of summation gives the same bits.
    random = np.random.default_rng(0)
    x, weight = (random.integers(1, 4, (rows, 600)).astype(np.float32) for rows in (5, 70))
    stream, _ = torch.ops.hans.flat_encode(torch.from_numpy(weight).bfloat16().to(device))
    got = torch.ops.hans.flat_linear(torch.from_numpy(x).bfloat16().to(device), stream, len(weight))
    expected = torch.from_numpy(reference.matmul.matmul(x, weight, transpose_b=True)).bfloat16()
    _require_same("the product", got, expected.view(torch.int16).numpy())


def _delta(device: str) -> None:
    (x, words), (base, old_words) = _weights(torch.bfloat16), _weights(torch.bfloat16)
    words[::97] += 1
    base = base.to(device)
    stream, size = torch.ops.hans.delta_encode(x.to(device), base)
    stream = stream[: int(size)]
    expected = reference.delta.encode(words, old_words, reference.dense.WIDE_FLOAT)
    _require_same("the stream", stream, np.frombuffer(expected, np.uint8))
    torch.ops.hans.delta_apply(base, stream)
    _require_same("the updated tensor", base, words)


def _repeat_interleave(device: str) -> None:
    random = np.random.default_rng(0)
    for shape in ((3000,), (100, 37)):
        x = random.normal(size=shape).astype(np.float32)
        repeats = random.integers(0, 5, shape[0])
        got = torch.ops.hans.repeat_interleave(
            _on(device, x), _on(device, repeats), 0, output_size=int(repeats.sum())
        )
        expected = reference.repeat_interleave.repeat_interleave(x, repeats, 0)
        _require_same("the result", got, expected)


def _sort(device: str) -> None:
    random = np.random.default_rng(0)
    for shape, dtype in (((9, 100), np.float16), ((20_000,), np.float32)):
        x = random.integers(-500, 500, shape).astype(dtype)
        x[..., :2] = np.inf, -np.inf  # A cast that saturates would lose them.
        values, indices = torch.ops.hans.sort(_on(device, x))
        expected_values, expected_indices = reference.sort.sort(x)
        _require_same("values", values, expected_values)
        _require_same("indices", indices, expected_indices)


def _matmul(device: str) -> None:
    # Small integers, so that every order of summation gives the same bits.
    random = np.random.default_rng(0)
    a, b = (random.integers(-3, 4, shape).astype(np.float16) for shape in ((150, 200), (200, 90)))
    got = torch.ops.hans.matmul(_on(device, a), _on(device, b))
    # Adding zero makes -0 and 0 the same bits.
    expected = reference.matmul.matmul(a, b).astype(np.float16) + 0
    _require_same("the product", got.cpu() + 0, expected)


def _on(device: str, array: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(array).to(device)


SELF_TESTS: dict[str, Callable[[str], None]] = {
    "hans": _hans,
    "dense": _dense,
    "flat": _flat,
    "flat_linear": _flat_linear,
    "delta": _delta,
    "repeat_interleave": _repeat_interleave,
    "sort": _sort,
    "matmul": _matmul,
}
