"""Follows the two walks of CONTRIBUTING.md in a copy of the source."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from manual.pages import ROOT, blocks

PYTEST = [sys.executable, "-m", "pytest", "-q"]


def follow(name, root, *folders):
    """Copy the folders, and apply the blocks of the walk that adds `name`."""
    for folder in folders:
        shutil.copytree(ROOT / folder, root / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "CMakeLists.txt"):
        shutil.copy(ROOT / file, root)
    for block in blocks("CONTRIBUTING.md"):
        if "by" in block.options and name in block.code:
            first, _, code = block.code.partition("\n")
            path = root / first.split()[1]
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(patched(path.read_text(), code) if block.language == "diff" else code)


def patched(text, diff):
    for hunk in re.split(r"^\.\.\.\n", diff, flags=re.M):
        old, new = ("".join(re.findall(f"^[ {sign}](.*\n)", hunk, re.M)) for sign in "-+")
        assert text.count(old) == 1, f"CONTRIBUTING.md changes lines that have moved:\n{old}"
        text = text.replace(old, new)
    return text


def run(root, *command):
    paths = os.pathsep.join([str(root / "python"), str(root / "tests")])
    environment = os.environ | {"PYTHONPATH": paths}
    done = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_codec_works(tmp_path):
    follow("pruned", tmp_path, "python", "tests")
    shared = ["tests/compressed", "tests/test_gate.py"]
    run(tmp_path, *PYTEST, "tests/pruned", *shared, "-k", "pruned or without_memory")


def test_the_operators_changes_still_apply(tmp_path):
    follow("exponents", tmp_path, "python")
    assert "exponents" in (tmp_path / "python/hans_npu/ops/__init__.py").read_text()


@pytest.mark.slow
def test_the_operator_works(tmp_path):
    native = ["include", "op_cpu", "op_host", "op_kernel", "op_sim"]
    follow("exponents", tmp_path, "python", "tests", "scripts", "docs", *native)
    (tmp_path / ".venv").symlink_to(sys.prefix)
    run(tmp_path, "scripts/build")
    run(tmp_path, *PYTEST, "tests/exponents", "tests/test_core_stub.py")
    run(tmp_path, *PYTEST, "tests/exponents", "--soc", "Ascend950PR")
    run(tmp_path, sys.executable, "-m", "mutation.check", "exponents")
    run(tmp_path, "scripts/api-reference")
