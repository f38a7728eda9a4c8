"""A page with an example that is broken, or that nothing runs, must fail."""

import pytest

from manual.pages import commands
from manual.reader import Reader
from manual.steps import Needs, UnrunError, steps


@pytest.fixture
def page_of(tmp_path, monkeypatch):
    def write(*fenced):
        (tmp_path / "page.md").write_text("".join(f"```{block}\n```\n\n" for block in fenced))
        return str(tmp_path / "page.md")

    monkeypatch.chdir(tmp_path)
    return write


@pytest.mark.parametrize(
    "block",
    [
        "\nno language",
        "bash\nls",
        "json\n{}",
        "json file=unused.json\n{}",
        "python skip\npass",
        "sh\npip install something",
        "sh\npython -m pip install something",
        "sh\nscripts/absent",
        "toml from=pyproject.toml\n[absent]",
        "toml from=pyproject.toml\n[project]\n...\n[build-system]",
        "cpp by=tests/conftest.py\nint x;",
    ],
)
def test_a_block_that_nothing_runs_is_refused(page_of, block):
    with pytest.raises(UnrunError, match=r"page\.md:1: "):
        steps(page_of(block))


@pytest.mark.parametrize(
    "block",
    [
        "python\nassert 1 == 2",
        "sh\nhans-npu verify ./absent",
        "sh\nhans-npu --no-such-option",
        "sh\ncat absent | cat",
    ],
)
def test_a_broken_example_fails(page_of, block):
    with pytest.raises(AssertionError):
        Reader().follow(page_of(block))


def test_blocks_share_a_folder_and_a_session(page_of):
    reader = Reader()
    reader.follow(
        page_of(
            "json file=a.json\n[1]",
            "toml from=pyproject.toml\n[build-system]\n...\n[project]",
            "sh\ncp a.json b.json",
            "python\nimport json, pathlib",
            "python\nx = json.loads(pathlib.Path('b.json').read_text())",
        )
    )
    assert reader.names["x"] == [1]


@pytest.mark.parametrize(
    ("block", "needs"),
    [
        ("python\nimport torch, vllm", Needs.VLLM),
        ("python\nfrom hans_npu.integrations.vllm.updates import WeightSender", Needs.VLLM),
        ("sh\nA=1 vllm serve small", Needs.VLLM),
        ("python\nx = x.to('npu')", Needs.CARD),
        ("python\nx = x.to('cpu')  # or 'npu'", Needs.NOTHING),
        ("python\nx = 1  # unlike cann.emulate()", Needs.NOTHING),
    ],
)
def test_an_example_runs_where_it_has_what_it_needs(page_of, block, needs):
    assert [step.needs for step in steps(page_of(block))] == [needs]


def test_commands_may_span_lines():
    code = "# it's first\na 'b\n#c' \\\n d  # it's\n\ne#f\n"
    assert commands(code) == ["a 'b\n#c'  d", "e#f"]
