"""The command line and the exit codes."""

import argparse
import enum


class Exit(enum.IntEnum):
    OK = 0
    DAMAGED = 1
    USAGE = 2
    UNSUPPORTED = 3
    REFUSED = 4
    SYSTEM = 5


_EXIT_CODES = """exit codes:
  0  done
  1  the input is damaged or incomplete, or a self-test failed
  2  the command line is wrong
  3  the input is missing or of another kind, or its base is missing or wrong
  4  the output exists, or overlaps the input
  5  the system failed: a full disk, a permission, the network
  128 + N  stopped by signal N, such as 130 for Ctrl-C"""
_LOCAL = "a safetensors file or a model folder"
_LOCAL_OR_HUB = "a safetensors file, a model folder, a Hugging Face name or modelscope://ORG/NAME"
_MAX_THREADS = 1024


class _Version(argparse.Action):
    """Looks the version up only when asked: that takes as long as the rest of --help."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        import importlib.metadata

        print(parser.prog, importlib.metadata.version("hans_npu"))
        parser.exit()


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="hans-npu",
        description="Lossless compression of checkpoints.",
        epilog=_EXIT_CODES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    top.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=purpose, description=f"{purpose.capitalize()}.")
        sub.add_argument("--json", action="store_true", help="print the result as JSON")
        sub.add_argument(
            "--threads", type=_threads, metavar="N", help="threads to use (default: one a core)"
        )
        return sub

    compress = command("compress", "write a compressed copy, checked against the source")
    decompress = command("decompress", "write the original files, byte for byte")
    verify = command("verify", "check every byte of a compressed model")
    info = command("info", "show where the bytes are, and what compression saves")
    command("doctor", "show what is installed, and test every operator on every backend")

    compress.add_argument("source", metavar="SRC", help=_LOCAL_OR_HUB)
    decompress.add_argument("source", metavar="SRC", help=_LOCAL)
    verify.add_argument("source", metavar="PATH", help=_LOCAL)
    info.add_argument("source", metavar="PATH", help=_LOCAL_OR_HUB)
    for sub in (compress, decompress):
        sub.add_argument("target", metavar="DST", help="the file or folder to write")
        sub.add_argument("--force", action="store_true", help="replace DST if it exists")
    for sub in (compress, info):
        sub.add_argument(
            "--codec",
            choices=("dense", "flat", "hans"),
            default="dense",
            help="dense, the default, is the smallest; flat is the fastest to compute from, and "
            "takes bf16; hans is the vendor's stream, and takes floats; other dtypes use dense",
        )
        sub.add_argument("--revision", help="the branch, tag or commit of a hub model")
        sub.add_argument(
            "--archive",
            action="store_true",
            help="also compress what torch.save and torch.distributed.checkpoint wrote",
        )
    for sub in (compress, decompress, verify, info):
        sub.add_argument(
            "--base",
            action="append",
            default=[],
            help="the earlier model that the weights are a delta from: a file, a folder, or a hub "
            "name with an optional @REVISION; repeat it for a chain, from the latest to the first",
        )
    decompress.add_argument(
        "--allow-changes",
        action="store_true",
        help="accept files that were edited, replaced or removed since they were compressed",
    )
    info.add_argument("--all", action="store_true", help="list every tensor, not just the largest")
    return top


def _threads(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= _MAX_THREADS:
        raise argparse.ArgumentTypeError(f"must be from 1 to {_MAX_THREADS}, not {text!r}")
    return int(text)
