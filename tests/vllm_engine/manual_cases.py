"""The manual's pages that need vLLM, each followed from its first example to its last."""

import contextlib
import dataclasses
import os
import re

import pytest

from manual import hub
from manual.pages import PAGES
from manual.reader import Reader, shell
from manual.steps import ASSIGNMENTS, Needs, pages_needing
from vllm_engine.engine import in_a_process
from vllm_engine.server import serving

DEFAULT_URL = "http://localhost:8000"


class ReaderWithVllm(Reader):
    """A server runs until the page starts another, and takes the place of DEFAULT_URL."""

    def __init__(self, servers):
        super().__init__(Needs.VLLM)
        self.servers, self.url = servers, None

    def take(self, step):
        if DEFAULT_URL in step.code:
            assert self.url, f"{step.block}: the page has started no server"
            step = dataclasses.replace(step, code=step.code.replace(DEFAULT_URL, self.url))
        if re.match(f"{ASSIGNMENTS}vllm serve ", step.code):
            self.servers.close()
            environment = os.environ | {"VLLM_ENABLE_V1_MULTIPROCESSING": "1"}  # vLLM's default.
            self.url = self.servers.enter_context(serving(step.code, env=environment))
        elif step.code.startswith("curl "):
            assert f"{self.url}/" in step.code, f"{step.block}: curl may only ask {DEFAULT_URL}"
            print(shell(step.code.replace("curl", "curl --fail-with-body --noproxy '*'", 1)))
        else:
            super().take(step)


def follow(page, folder):
    with pytest.MonkeyPatch.context() as patch, contextlib.ExitStack() as servers:
        patch.chdir(folder)
        hub.use(hub.fill(folder / "hub"), patch)
        ReaderWithVllm(servers).follow(page)


@pytest.mark.parametrize("page", pages_needing(Needs.VLLM, PAGES))
def test_the_examples_run(page, tmp_path):
    in_a_process(follow, page, tmp_path)
