import pytest

import hans_npu


def test_the_fastest_path_is_the_default_and_scalar_is_last():
    paths = hans_npu.cpu.paths()
    assert hans_npu.cpu.active_path() == paths[0]
    assert paths[-1] == "scalar"


def test_the_fixture_forces_its_path(cpu_path):
    assert hans_npu.cpu.active_path() == cpu_path


def test_forcing_ends_with_the_block_even_on_an_error():
    before = hans_npu.cpu.active_path()
    with pytest.raises(KeyError), hans_npu.cpu.force_path("scalar"):
        raise KeyError
    assert hans_npu.cpu.active_path() == before


def test_an_unknown_path_is_refused_with_the_choices():
    with pytest.raises(ValueError, match="scalar, not 'mmx'"), hans_npu.cpu.force_path("mmx"):
        pass
