"""pyproject.toml declares what the code imports, and nothing else."""

import ast
import functools
import re
import sys
from pathlib import Path

import pytest

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

ROOT = Path(__file__).parents[1]
TEXT = (ROOT / "pyproject.toml").read_text()
PYPROJECT = tomllib.loads(TEXT)
BASE, BUILD = "dependencies", "build-system"
GROUPS = {
    BASE: PYPROJECT["project"]["dependencies"],
    BUILD: PYPROJECT["build-system"]["requires"],
    **PYPROJECT["project"]["optional-dependencies"],
}
NPU_AND_VLLM = ["npu", "vllm", "vllm-ascend"]
# What each part of the tree may import. The first match counts.
PARTS = {
    "python/hans_npu/_runtime/device.py": [BASE, "npu"],
    "python/hans_npu/integrations/transformers": [BASE, "transformers"],
    "python/hans_npu/integrations/vllm": [BASE, "vllm", "vllm-ascend"],
    "python/hans_npu_cli/hub.py": [BASE, "modelscope"],
    "python": [BASE],
    "setup.py": [BUILD],
    "scripts/api_reference.py": [BASE, "test"],
    "scripts": [BASE, "transformers"],
    "benchmarks": [BASE, "bench", "vllm"],
    "tests": [BASE, "test", *NPU_AND_VLLM],
}
STANDARD = {*sys.stdlib_module_names, "tomllib"}


def module_of(requirement):
    name = re.match(r"[\w-]+", requirement)[0]
    return {"griffelib": "griffe"}.get(name, name.replace("-", "_"))


def declared(group):
    """With those of the extras that it includes."""
    modules = set()
    for requirement in GROUPS[group]:
        if included := re.fullmatch(r"hans_npu\[(.*)\]", requirement):
            modules.update(*map(declared, included[1].split(",")))
        else:
            modules.add(module_of(requirement))
    return modules


def imports_of(source):
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import(names=aliases):
                yield from (alias.name for alias in aliases)
            case ast.ImportFrom(module=name, level=0):
                yield name
            case ast.Call(func=ast.Attribute(attr="import_module"), args=[ast.Constant(name)]):
                yield name


@functools.cache
def files_of(part):
    earlier = list(PARTS)[: list(PARTS).index(part)]
    files = [ROOT / part] if part.endswith(".py") else (ROOT / part).rglob("*.py")
    return [file for file in files if not any(file.is_relative_to(ROOT / e) for e in earlier)]


@functools.cache
def imported(part):
    """Other people's modules, each with a file that imports it."""
    ours = {"hans_npu", "hans_npu_cli"}
    if not part.startswith("python"):  # These import their neighbours by bare names.
        files = [file for each in PARTS if not each.startswith("python") for file in files_of(each)]
        ours |= {name for file in files for name in (file.stem, file.parent.name)}
    found = {
        name.partition(".")[0]: str(file.relative_to(ROOT))
        for file in files_of(part)
        for name in imports_of(file.read_text())
    }
    return {name: file for name, file in found.items() if name not in STANDARD | ours}


@pytest.mark.parametrize("part", PARTS)
def test_what_is_imported_is_declared(part):
    assert files_of(part)
    allowed = set().union(*map(declared, PARTS[part]))
    assert not {name: file for name, file in imported(part).items() if name not in allowed}


@pytest.mark.parametrize("group", [group for group in GROUPS if group != BUILD])
def test_what_is_declared_is_imported_or_says_why_not(group):
    users = [part for part, groups in PARTS.items() if group in groups]
    # What users install must be for the package, and not for its tests.
    users = [part for part in users if part.startswith("python")] or users
    used = {name for part in users for name in imported(part)}
    for requirement in GROUPS[group]:
        if module_of(requirement) != "hans_npu":
            has_reason = f'"{requirement}",  # Not imported: ' in TEXT
            assert (module_of(requirement) in used) != has_reason, requirement


@pytest.mark.parametrize("group", GROUPS)
def test_each_requirement_has_a_lowest_version_and_no_highest(group):
    for requirement in GROUPS[group]:
        assert re.fullmatch(r"hans_npu\[.*\]|[\w-]+>=[\d.]+(; .*)?", requirement)


def lowest(module):
    (version,) = re.findall(rf'"{module}>=([\d.]+)"', TEXT)
    return tuple(map(int, version.split(".")))


def test_the_integrations_refuse_what_is_below_the_lowest_versions():
    from hans_npu.integrations.transformers import _releases as transformers
    from hans_npu.integrations.vllm import _releases as vllm

    assert tuple(map(int, transformers.OLDEST.split("."))) == lowest("transformers")
    assert lowest("vllm") == (*vllm.OLDEST, 0)


def test_the_stable_vllm_ascend_can_be_installed_beside_us():
    # What vllm-ascend 0.23.0 pins, of the packages that we need for it.
    pins = {"torch": (2, 10, 0), "transformers": (5, 5, 4)}
    assert all(lowest(name) <= version for name, version in pins.items())
