"""Stores a model compressed, serves it, and updates it with a delta, checking every bit."""

import argparse
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from demonstration import models, serving, storing, updating
from demonstration.report import heading, tell


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="scripts/demo", description=__doc__)
    parser.add_argument(
        "model", nargs="?", default=models.DEFAULT, help="a hub name or a path (%(default)s)"
    )
    parser.add_argument("--base", help="the model that it was fine-tuned from, named likewise")
    arguments = parser.parse_args(argv)
    started_in = Path.cwd()
    with tempfile.TemporaryDirectory(prefix="hans-demo-") as work:
        original, base = models.link_into(Path(work), arguments.model, arguments.base)
        os.chdir(work)  # So that the commands are short.
        try:
            show(original, base)
        finally:
            os.chdir(started_in)


def show(original: Path, base: Path | None) -> None:
    heading("1. Store")
    compressed = storing.round_trip(original, ("compressed", "restored"))
    tensors = models.some_tensors(original)
    storing.show_codecs(tensors)

    heading("2. Serve")
    try:
        generator = models.text_generator(original)
    except models.CannotGenerateError as reason:
        generator = None
        tell(f"This model cannot generate text here: {reason}.")
    if generator:
        serving.show_generation(generator, compressed)
    else:
        serving.show_products(tensors)

    heading("3. Send a delta")
    updating.show_step(generator, tensors)
    if base:
        tell()
        tell("The whole fine-tune, stored as a delta from its base:")
        storing.round_trip(original, ("delta", "tuned"), "--base", base)


if __name__ == "__main__":
    main()
