"""The examples of docs/updates.md."""

import re
from pathlib import Path

from torchrun import torchrun

PAGE = Path(__file__).parents[2] / "docs" / "updates.md"


def example(word):
    blocks = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.S)
    return next(block for block in blocks if word in block)


def test_the_first_example_runs(capsys):
    exec(example("compress"), {})
    assert 0 < float(capsys.readouterr().out) < 0.01


def test_the_example_for_two_ranks_runs(tmp_path):
    (tmp_path / "example.py").write_text(example("init_process_group"))
    (sent,) = re.findall(r"(\d+) bytes sent", torchrun(2, tmp_path / "example.py"))
    assert 0.6 < int(sent) / (512 * 512 * 2) < 0.7
