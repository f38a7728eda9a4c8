"""Outputs keep their modes and groups, and go wherever their user may write."""

import contextlib
import os
import signal
import stat
import struct
import tempfile
from pathlib import Path

import pytest

from checkpoint_cases import assert_same, contents, exit_code_of, model_folder, tensors
from hans_npu import load_file, save_file
from hans_npu.files import compress_path, decompress_path, verify_path

SHARD = "model-1-of-2.safetensors"
NOBODY = 65534
IS_ROOT = os.geteuid() == 0


@pytest.fixture
def home():
    """Unlike tmp_path, another user can reach it."""
    before = os.umask(0o022)
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)
    os.umask(before)


@pytest.fixture
def model(home):
    return model_folder(home / "model")


@pytest.fixture
def group():
    others = [1234] if IS_ROOT else [g for g in os.getgroups() if g != os.getegid()]
    return others[0] if others else pytest.skip("this user has one group")


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def as_a_user(call, *owned):
    """Root may write anywhere, so it gives these paths and the call to another user."""

    def run():
        if IS_ROOT:
            for path in owned:
                os.chown(path, NOBODY, -1)
            os.setgroups([])
            os.setgid(NOBODY)
            os.setuid(NOBODY)
        call()

    return exit_code_of(run)


@pytest.mark.parametrize("kept", [0o600, 0o640, 0o664, 0o444])
def test_saving_over_a_file_keeps_its_mode_and_group(home, model, group, kept):
    (path := home / "file").write_bytes(b"before")
    os.chown(path, -1, group)
    path.chmod(kept)
    for save in (
        lambda: save_file(tensors(), path),
        lambda: compress_path(model / "tokenizer.safetensors", path, force=True),
    ):
        (model / "tokenizer.safetensors").write_bytes((model / SHARD).read_bytes())
        save()
        assert (mode(path), path.stat().st_gid) == (kept, group)
    save_file(tensors(), home / "new")
    assert mode(home / "new") == 0o644


def test_saving_over_a_file_keeps_its_access_list(home):
    rules = [(1, 6, -1), (2, 4, NOBODY), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *rule) for rule in rules)
    (path := home / "file").write_bytes(b"before")
    try:
        os.setxattr(path, "system.posix_acl_access", acl)
    except OSError:
        pytest.skip("this file system has no access lists")
    save_file(tensors(), path)
    assert os.getxattr(path, "system.posix_acl_access") == acl


def test_a_copy_has_the_modes_and_groups_of_its_source(home, model, group):
    modes = {"": 0o700, "pooling": 0o2750, SHARD: 0o640, "config.json": 0o444}
    for name, wanted in modes.items():
        os.chown(model / name, -1, group)
        (model / name).chmod(wanted)
    compress_path(model, home / "small")
    decompress_path(home / "small", home / "back")
    for folder in (home / "small", home / "back"):
        assert {name: mode(folder / name) for name in modes} == modes
        assert {(folder / name).stat().st_gid for name in modes} == {group}
    assert mode(home / "small/hans_npu.json") == modes["config.json"]


@pytest.mark.parametrize("kept", [0o700, 0o2770])
def test_a_destination_folder_keeps_its_mode_and_group(home, model, group, kept):
    (small := home / "small").mkdir()
    os.chown(small, -1, group)
    small.chmod(kept)
    for _ in range(2):
        compress_path(model, small, force=True)
        assert (mode(small), small.stat().st_gid) == (kept, group)
        inherits = bool(kept & stat.S_ISGID)
        assert {path.stat().st_gid == group for path in small.rglob("*")} == {inherits}


def test_a_private_source_is_never_readable_by_others(home, model):
    def look(_share):
        assert not any(mode(path) & 0o077 for path in home.glob(".*.partial/new"))

    (model / SHARD).chmod(0o600)
    (home / "small").write_bytes(b"before")
    compress_path(model / SHARD, home / "small", force=True, progress=look)
    assert mode(home / "small") == 0o600


@pytest.mark.skipif(not IS_ROOT, reason="only root can make a file of another group")
def test_a_group_that_cannot_be_kept_passes_its_rights_to_no_other(home):
    (path := home / "file").write_bytes(b"before")
    path.chmod(0o640)
    assert as_a_user(lambda: save_file(tensors(), path), home, path) == 0
    assert (mode(path), path.stat().st_gid) == (0o600, NOBODY)


@contextlib.contextmanager
def read_only(folder):
    folder.chmod(0o555)
    yield
    folder.chmod(0o755)


def test_empty_destinations_in_a_parent_that_cannot_be_written(home, model):
    small, back, one, saved = (home / name for name in ("small", "back", "one", "saved"))
    small.mkdir(), back.mkdir(), one.touch(), saved.touch()
    (model / SHARD).chmod(0o644), (model / "model-2-of-2.safetensors").chmod(0o644)

    def work():
        compress_path(model, small)
        compress_path(model, small, force=True)
        decompress_path(small, back)
        compress_path(model / SHARD, one)
        with pytest.raises(ValueError, match="sparse"):
            save_file(tensors() | {"z": tensors()["ids"].to_sparse()}, saved)
        save_file(tensors(), saved)
        with pytest.raises(PermissionError, match="saved"):
            save_file({}, saved)

    with read_only(home):
        assert as_a_user(work, small, back, one, saved) == 0
    assert contents(back) == contents(model)
    verify_path(one)
    assert_same(load_file(saved), tensors())


def test_the_working_directory_is_filled_where_it_stands(home, model, monkeypatch):
    (home / "small").mkdir()
    monkeypatch.chdir(home / "small")
    compress_path(model, ".")
    verify_path(".")
    monkeypatch.chdir("pooling")
    with pytest.raises(FileExistsError, match="holds the working directory"):
        compress_path(model, "..", force=True)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.parametrize("renames", [0, 3, 8, 9, 12])
def test_a_folder_filled_in_place_ends_as_the_old_or_the_new(home, model, renames, stop):
    small = compress_path(model, home / "small").output
    old = contents(small)
    (model / "tokenizer.model").write_text("new")
    new = contents(compress_path(model, home / "other").output)

    def stopped():
        real, left = Path.rename, iter(range(renames))

        def rename(*paths):
            if next(left, None) is None:
                Path.rename = real
                os.kill(os.getpid(), stop)
            return real(*paths)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        Path.rename = rename
        os.chdir(small)
        with pytest.raises(KeyboardInterrupt):
            compress_path(model, small, force=True)

    assert exit_code_of(stopped) == (-stop if stop == signal.SIGKILL else 0)
    if stop == signal.SIGKILL:
        with pytest.raises(FileExistsError, match="--force"):
            compress_path(model, small)
    assert contents(small) == (old if renames <= 8 else new)


def test_saving_into_a_loop_of_links_is_refused(home):
    (home / "loop").symlink_to("loop")
    for path in (home / "loop", home / "loop" / "file"):
        with pytest.raises(FileExistsError, match="loop of links"):
            save_file(tensors(), path)
