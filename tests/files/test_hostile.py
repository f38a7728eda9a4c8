"""Memory is asserted here. `scripts/bench hostile_files` gives the times as well."""

import json
import re
from pathlib import Path

import pytest

from checkpoint_cases import exit_code_of, model_folder
from hans_npu_cli.main import main
from hostile_files import CASES, MB, folder_with


def peak_bytes():
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) << 10


def within_200_mb(*arguments):
    def run():
        Path("/proc/self/clear_refs").write_text("5")
        before = peak_bytes()
        code = main(list(map(str, arguments)))
        assert peak_bytes() - before < 200 * MB
        return code

    return exit_code_of(run)


@pytest.mark.parametrize("case", CASES)
def test_a_hostile_file_is_refused_in_little_memory(tmp_path, case, capfd):
    assert within_200_mb("verify", folder_with(case, tmp_path / "model")) == 1
    assert len(capfd.readouterr().err) < MB


def test_a_deep_config_is_rewritten_at_its_own_size(tmp_path):
    model, small, back = model_folder(tmp_path / "model"), tmp_path / "small", tmp_path / "back"
    text = '{"a":' + "[" * 500 + "0," * 450_000 + "0" + "]" * 500 + "}"
    (model / "config.json").write_text(text)
    assert within_200_mb("compress", model, small) == 0
    (small / "hans_npu.json").unlink()
    assert within_200_mb("decompress", small, back) == 0
    for folder in (small, back):
        assert (folder / "config.json").stat().st_size < len(text) + 200
    assert json.loads((back / "config.json").read_text()) == json.loads(text)
