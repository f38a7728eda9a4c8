"""Runs the manual's examples. A new page or block is run without being listed here."""

import re

import pytest

from manual import hub
from manual.elsewhere import NOT_RUN, RUN_BY
from manual.pages import PAGES, ROOT, blocks, commands
from manual.reader import Reader
from manual.steps import Needs, pages_needing

LOCAL = pages_needing(Needs.NOTHING, PAGES)


def names_a_model(page):
    return any(hub.BASE in block.code for block in blocks(page))


@pytest.fixture(scope="session")
def tiny_models(tmp_path_factory):
    return hub.fill(tmp_path_factory.mktemp("hub"))


@pytest.fixture
def offline(page, request, tmp_path, monkeypatch):
    cache = request.getfixturevalue("tiny_models") if names_a_model(page) else tmp_path / "no-hub"
    hub.use(cache, monkeypatch)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", LOCAL)
def test_the_examples_run(page, offline):
    Reader().follow(page)


@pytest.mark.parametrize("page", pages_needing(Needs.CARD, PAGES))
def test_the_examples_for_a_card_run(page, npu_backend, offline):
    Reader(Needs.CARD).follow(page)


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(names_a_model, LOCAL)))
def test_the_examples_run_with_the_real_models(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Reader().follow(page)


@pytest.mark.parametrize("pattern", RUN_BY)
def test_what_is_said_to_run_an_example_does(pattern):
    file, words = RUN_BY[pattern]
    assert words in (ROOT / file).read_text()


def test_each_exception_is_still_needed():
    examples = [
        example
        for page in PAGES
        for block in blocks(page)
        for example in (commands(block.code) if block.language == "sh" else [block.code])
    ]
    unused = [key for key in RUN_BY | NOT_RUN if not any(re.search(key, x) for x in examples)]
    assert unused == []
