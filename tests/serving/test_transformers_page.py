import re
from pathlib import Path

from transformers import AutoTokenizer

PAGE = Path(__file__).parents[2] / "docs" / "transformers.md"


def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.S):
        exec(block, names)
    assert "Paris" in AutoTokenizer.from_pretrained(names["name"]).decode(names["answer"][0])
