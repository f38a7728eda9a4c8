import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("page", ["checkpoints", "checkpoint-deltas", "training-folders"])
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", (DOCS / f"{page}.md").read_text(), re.S)), {})
    sizes = [path.stat().st_size for path in tmp_path.iterdir()]
    assert sizes and (page != "checkpoint-deltas" or min(sizes) < 2000)
