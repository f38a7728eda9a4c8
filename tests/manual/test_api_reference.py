"""docs/api.md must be what the docstrings say, and they must cover every public name."""

import runpy
import shutil

import pytest

from manual.pages import ROOT

SCRIPT = runpy.run_path(str(ROOT / "scripts/api_reference.py"))
Reference = SCRIPT["Reference"]


def test_the_page_is_complete_and_current():
    reference = Reference()
    assert reference.faults == []
    is_current = SCRIPT["PAGE"].read_text() == reference.text
    assert is_current, "docs/api.md is stale: run scripts/api-reference"


@pytest.fixture
def package(tmp_path):
    unread = shutil.ignore_patterns("*.so", "__pycache__")
    return shutil.copytree(ROOT / "python/hans_npu", tmp_path / "hans_npu", ignore=unread)


def test_each_kind_of_gap_is_found(package, monkeypatch):
    (package / "novel.py").write_text('def novel():\n    """It is in no job."""\n')
    with open(package / "integrations/vllm/kv/connector.py", "a") as connector:
        connector.write("\n    @property\n    def bare(self): ...\n")
    writer = package / "files/_writer.py"
    writer.write_text(writer.read_text().replace("  filename: StrPath,", "  path: StrPath,"))
    monkeypatch.setitem(SCRIPT["OPERATORS"], "bare(Tensor x) -> Tensor", lambda x: x)

    assert set(Reference(package.parent).faults) == {
        "hans_npu.novel.novel is public, but is in none of JOBS",
        "hans_npu.integrations.vllm.kv.connector.HansConnector.bare has no docstring",
        "hans_npu.save_file describes other arguments than it takes",
        "torch.ops.hans.bare has no docstring",
    }
