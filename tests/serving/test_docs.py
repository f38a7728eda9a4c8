import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "serving.md"


def examples(*sections):
    """The Python blocks under these headings."""
    parts = dict(re.findall(r"^## (.*?)\n(.*?)(?=^## |\Z)", PAGE.read_text(), re.M | re.S))
    return [
        block
        for name in sections
        for block in re.findall(r"```python\n(.*?)```", parts[name], re.S)
    ]


def test_the_model_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in examples("Any torch model"):
        exec(block, names)
    assert "Compressed 211 weights" in capsys.readouterr().out
