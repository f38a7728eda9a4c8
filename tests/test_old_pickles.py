"""What the first release's calls returned, as that release pickled it."""

import dataclasses
from pathlib import Path

import pytest
import torch

from serving_cases import same_bits


@pytest.fixture
def objects():
    return torch.load(Path(__file__).parent / "samples" / "objects-v1.pt", weights_only=False)


def test_a_saved_kv_cache_goes_on(objects):
    cache, states = objects["cache"], objects["states"]
    for got, old in zip(cache.layers[0].update(*states), states, strict=True):
        assert same_bits(got, torch.cat([old, old], dim=-2))
    cache.crop(-7)
    assert same_bits(cache.layers[0].keys, states[0][..., :5, :])


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("report", {"compressed": ["weight"], "fell_back": {}}),
        ("summary", {"unchecked": [], "codecs": {}, "base": None}),
        ("cost", {"pipe_cycles": {"V": 50}, "cube_cycles": {}, "memory_bytes": 0}),
    ],
)
def test_a_result_has_its_own_fields_and_the_defaults_of_later_ones(objects, name, fields):
    assert fields.items() <= dataclasses.asdict(objects[name]).items()
