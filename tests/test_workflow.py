"""The GitHub workflow keeps up with .ci/run."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_workflow_runs_every_check_that_ci_run_does():
    listed = re.search(r"for check in (.*?); do", (ROOT / ".ci/run").read_text(), re.S)[1]
    checks = set(shlex.split(listed.replace("\\\n", " ")))
    workflow = (ROOT / ".github/workflows/ci.yml").read_text()
    matrix = re.search(r"script:\n((?: +- .*\n)+)", workflow)[1]
    run = {*re.findall(r"- (.*)", matrix), *re.findall(r"run: scripts/(.*)", workflow)}
    assert "test" in checks and checks <= run
