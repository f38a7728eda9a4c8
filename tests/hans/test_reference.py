import numpy as np
import pytest

from hans_npu.reference import hans as reference
from hans_vectors import VECTORS, assert_matches, generate, vector_input, vector_pdf


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: vector["name"])
def test_stored_vectors(vector):
    words = vector_input(vector)
    stream = reference.encode(
        words,
        fixed_bytes=vector["fixed_bytes"],
        pdf=vector_pdf(vector),
        reshuff=vector["reshuff"],
        cores=vector["max_cores"],
    )
    assert_matches(vector, words, stream)
    restored = reference.decode(stream, len(words), words.dtype, reshuff=vector["reshuff"])
    assert np.array_equal(restored, words)


@pytest.mark.parametrize("count", [0, 1, 64, 4097])
@pytest.mark.parametrize("itemsize", [2, 4])
def test_tiny_inputs(count, itemsize):
    words = generate("skewed", 1, count, itemsize)
    stream = reference.encode(words, fixed_bytes=20000)
    assert np.array_equal(reference.decode(stream, count, words.dtype), words)
