"""The stored HANS test vectors, and the generator of their inputs."""

import hashlib
import json
from pathlib import Path

import numpy as np

VECTORS = json.loads((Path(__file__).parent / "samples" / "hans-vectors.json").read_text())
KINDS = ("skewed", "uniform", "ramp", "constant")


def generate(kind, seed, count, itemsize):
    """`count` unsigned words from SplitMix64, whose top bytes follow the distribution `kind`."""
    index = np.arange(count, dtype=np.uint64)
    z = (index + np.uint64(1 + (seed << 32))) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> 27) * np.uint64(0x94D049BB133111EB)
    z ^= z >> 31
    a, b = (z >> 32 & 0xFFFF).astype(np.int32), (z >> 48).astype(np.int32)
    top = {
        "skewed": 0x3E - (16 - np.frexp(a)[1]) + 0x80 * (b & 1),
        "uniform": b & 255,
        "ramp": index % 256,
        "constant": 0x3F,
    }[kind]
    words = z.astype(f"<u{itemsize}")
    words.view(np.uint8)[itemsize - 1 :: itemsize] = top
    return words


def vector_input(vector):
    return generate(vector["kind"], vector["seed"], vector["values"], vector["itemsize"])


def vector_pdf(vector):
    """The table that the encoder is given, or None if it counts."""
    return None if vector["statistic"] else np.arange(256, dtype=np.int32) // 4


def digest(array):
    return hashlib.sha256(array.tobytes()).hexdigest()[:16]


def assert_matches(vector, words, stream):
    """`stream` is four NumPy arrays, the last three of bytes; `fixed` began as zeros."""
    pdf, mantissa, fixed, var = stream
    header = fixed[:512].view("<i4")
    assert header[:5].tolist() == vector["header"]
    assert header[8:64].sum() == vector["payload_bytes"]
    assert header[64:].sum() == vector["var_bytes"]
    used_var = var[: vector["var_bytes"]]
    arrays = {"input": words, "pdf": pdf, "mantissa": mantissa, "fixed": fixed, "var": used_var}
    assert {name: digest(array) for name, array in arrays.items()} == vector["sha256"]
