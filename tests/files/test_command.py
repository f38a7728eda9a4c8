import json
import os
import pty
import resource
import shutil
import signal
import subprocess
import sys

import huggingface_hub
import pytest
import safetensors.torch
import torch
from rich.cells import cell_len

import hans_npu
from checkpoint_cases import contents, exit_code_of, flip, model_folder
from hans_npu.files import _convert
from hans_npu_cli.main import main

SHARD = "model-1-of-2.safetensors"


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *_, **__: pytest.fail("hub"))
    return model_folder(tmp_path / "model")


@pytest.fixture
def run(capsys):
    threads = torch.get_num_threads()
    yield lambda line: (main(line.split()), *capsys.readouterr())
    torch.set_num_threads(threads)


@pytest.mark.parametrize("codec", ["dense", "flat", "hans"])
def test_compress_verify_decompress(run, model, tmp_path, codec):
    compress = f"compress model small --codec {codec} --threads 3"
    for line in (compress, "verify small", "decompress small back"):
        code, out, err = run(line)
        assert (code, err) == (0, "")
        assert "GB/s" in out and "%" in out and "\x1b" not in out
    assert contents(tmp_path / "back") == contents(model)
    assert torch.get_num_threads() == 3


def test_the_report_says_which_tensors_flat_left_to_dense(run):
    for line in ("info model --codec flat", "compress model small --codec flat"):
        out = run(line)[1]
        assert "5 dense, 1 flat" in out and "Dtypes that flat does not take use dense" in out
    assert "5 dense, 1 flat" in run("info small")[1]
    assert json.loads(run("compress model other --json")[1])["codecs"] == {"dense": 6}


def test_json_gives_the_true_sizes(run, tmp_path):
    result = json.loads(run("compress model small --json")[1])
    for key, folder in (("original_bytes", "model"), ("compressed_bytes", "small")):
        assert result[key] == sum(map(len, filter(None, contents(tmp_path / folder).values())))
    assert result["ok"] and result["output"] == str(tmp_path / "small")
    failure = json.loads(run("compress model small --json")[1])
    assert (failure["ok"], failure["exit_code"], len(failure["errors"])) == (False, 4, 1)


def test_info_foretells_the_compressed_sizes(run):
    run("compress model small")
    before, after = (json.loads(run(f"info {name} --json")[1]) for name in ("model", "small"))
    assert (before["is_compressed"], after["is_compressed"]) == (False, True)
    assert before["tensors"] == after["tensors"]
    assert after["dtypes"]["BF16"]["original_bytes"] == 40 * 96 * 2
    out = run("info model")[1]
    assert "would save" in out and "模型.权重" in out and "[40, 96]" in out


def test_names_cannot_act_on_the_terminal(run, tmp_path):
    name = "\x1b]0;title\x07[red]\u202e\nline"
    safetensors.torch.save_file({name: torch.zeros(3)}, "model/\x1b[2J.safetensors")
    out = run("info model")[1]
    assert r"\x1b]0;title\x07[red]\u202e\nline" in out
    run("compress model small")
    flip(tmp_path / "small" / "\x1b[2J.safetensors", -1)
    assert run("verify small")[2].removesuffix("\n").isprintable()


@pytest.mark.parametrize(
    ("line", "code", "cause"),
    [
        ("compress lfs.safetensors out", 3, "Git LFS pointer"),
        ("compress pickled out", 3, "'pytorch_model.bin' is a zip archive such as a pickle"),
        ("info model.gguf", 3, "GGUF"),
        ("compress small out", 3, "already compressed"),
        ("decompress model out", 3, "not compressed"),
        ("verify model", 3, "not compressed"),
        ("compress absent.safetensors out", 3, "absent.safetensors: No such file"),
        ("compress model/absent out", 3, "No such file"),
        ("compress cut.safetensors out", 1, "truncated"),
        ("compress model small", 4, "--force"),
        ("compress model model --force", 4, "overlaps the source"),
        ("compress model loop", 4, "loop of links"),
        ("compress model loop/out", 4, "loop of links"),
        (f"compress model/{SHARD} loop --force", 4, "loop of links"),
        ("decompress small loop/", 4, "loop of links"),
        ("compress loop out", 5, "Too many levels of symbolic links"),
        ("compress model cut.safetensors --force", 4, "not a folder"),
    ],
)
def test_failures_get_one_line_and_a_code(run, model, tmp_path, line, code, cause):
    run("compress model small")
    (tmp_path / "lfs.safetensors").write_text("version https://git-lfs.github.com/spec/v1\n")
    (tmp_path / "model.gguf").write_bytes(b"GGUF\3\0\0\0")
    (tmp_path / "cut.safetensors").write_bytes((model / SHARD).read_bytes()[:-1])
    (tmp_path / "pickled").mkdir()
    (tmp_path / "loop").symlink_to("loop")
    torch.save({}, "pickled/pytorch_model.bin")
    before = contents(tmp_path)
    got, out, err = run(line)
    assert (got, out, err.count("\n")) == (code, "", 1) and cause in err
    assert contents(tmp_path) == before


def test_a_hub_name_is_downloaded(run, model, monkeypatch):
    asked = []

    def download(name, revision, ignore_patterns):
        asked.append((name, revision))
        if name == "org/offline":
            raise RuntimeError("no route\nand more lines")
        return str(model)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    assert run("compress org/name small --revision v2")[0] == run("info name")[0] == 0
    assert asked == [("org/name", "v2"), ("name", None)]
    code, _, err = run("info org/offline")
    assert code == 5 and err.endswith("hub failed: no route\n")


def test_a_terminal_gets_a_progress_bar(monkeypatch):
    screen, terminal = pty.openpty()
    monkeypatch.setenv("TERM", "xterm")
    with open(terminal, "w") as stderr, open(screen, "rb", buffering=0) as shown:
        monkeypatch.setattr(sys, "stderr", stderr)
        assert main(["compress", "model", "small"]) == 0
        monkeypatch.undo()
        assert b"compress" in shown.read(65536)


def test_help_does_not_import_torch():
    command = [sys.executable, "-X", "importtime", "-m", "hans_npu_cli", "compress", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--force" in result.stdout and "argparse" in result.stderr
    assert "torch" not in result.stderr and "numpy" not in result.stderr


def in_child(line, prepare):
    def command():
        prepare()
        return main(line.split())

    return exit_code_of(command)


def signal_half_way(number):
    real = _convert.batches

    def batches(entries):
        for batch in real(entries):
            yield batch
            os.kill(os.getpid(), number)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    _convert.batches = batches


STOPS = {
    "kill": (lambda: signal_half_way(signal.SIGKILL), -signal.SIGKILL),
    "ctrl-c": (lambda: signal_half_way(signal.SIGINT), 130),
    "terminate": (lambda: signal_half_way(signal.SIGTERM), 143),
    "hang-up": (lambda: signal_half_way(signal.SIGHUP), 129),
    "full disk": (lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000)), 5),
}


@pytest.mark.parametrize("stop", STOPS)
@pytest.mark.parametrize(
    "line",
    [
        "compress model out",
        f"compress model/{SHARD} out",
        "decompress small out",
        "compress model small --force",
    ],
)
def test_a_stopped_write_loses_nothing_and_a_rerun_finishes(run, tmp_path, line, stop):
    run("compress model small")
    before = contents(tmp_path)
    prepare, code = STOPS[stop]
    assert in_child(line, prepare) == code
    after = contents(tmp_path)
    hidden = {name for name in after if name.startswith(".")}
    assert {name: after[name] for name in after.keys() - hidden} == before
    assert bool(hidden) == (stop == "kill")

    assert run(line)[0] == 0
    assert not any(name.startswith(".") for name in os.listdir())
    if line.startswith("compress"):
        assert run(f"verify {line.split()[2]}")[0] == 0
    else:
        assert contents(tmp_path / "out") == contents(tmp_path / "model")


def test_nohup_is_respected(run):
    def prepare():
        signal_half_way(signal.SIGHUP)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    assert in_child("compress model small", prepare) == run("verify small")[0] == 0


def test_the_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"hans-npu {hans_npu.__version__}\n"


@pytest.mark.parametrize("columns", [80, 200])
def test_info_keeps_each_tensor_on_one_line(run, monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    name = "model.language_model.layers.{}.mlp.experts.255.down_proj.weight"
    saved = {name.format(at): torch.zeros(9, 1000, 10) for at in range(3)}
    saved |= {"权重" * 30: torch.zeros([1] * 9).to(torch.float8_e4m3fnuz)}
    safetensors.torch.save_file(saved, "long.safetensors")
    lines = run("info long.safetensors --all")[1].split("\n\n")[-1].splitlines()
    assert len(lines) == 5 and max(map(cell_len, lines)) <= columns
    assert all("weight  " in line and "[9, 1000, 10]" in line for line in lines[1:4])
    assert (name.format(0) in lines[1]) == (columns == 200)
    assert all(f".{at}.m" in lines[1 + at] and ".255." in lines[1 + at] for at in range(3))
    monkeypatch.delenv("COLUMNS")
    assert name.format(0) in run("info long.safetensors --all")[1]


def test_doctor_reports_a_failed_check(run, monkeypatch):
    from hans_npu import doctor

    checks = [doctor.Check("simulator", "sort", "failed", "wrong order")]
    monkeypatch.setattr(doctor, "diagnose", lambda: doctor.Report({"torch": "2"}, checks))
    code, out, _ = run("doctor")
    assert code == 1 and "torch: 2" in out and "wrong order" in out
    checks.clear()
    assert json.loads(run("doctor --json")[1]) == {
        "ok": True,
        "facts": {"torch": "2"},
        "checks": [],
    }


def test_transformers_without_our_loader_raises(run, tmp_path):
    (tmp_path / "gpt").mkdir()
    sizes = {"n_layer": 0, "n_head": 1, "n_embd": 8, "vocab_size": 32, "dtype": "float32"}
    (tmp_path / "gpt" / "config.json").write_text(json.dumps({"model_type": "gpt2", **sizes}))
    weights = {"wte.weight": torch.ones(32, 8), "ln_f.bias": torch.ones(8)}
    safetensors.torch.save_file(weights, "gpt/model.safetensors", {"format": "pt"})
    run("compress gpt marked")
    shutil.copytree("marked", "unmarked")
    shutil.copy("gpt/config.json", "unmarked")
    script = """
import sys, transformers
for folder, words in (("gpt", ""), ("marked", "import hans_npu."), ("unmarked", "mismatch")):
    try:
        options = {"ignore_mismatched_sizes": folder == "marked"}
        print(transformers.GPT2Model.from_pretrained(folder, **options).wte.weight.sum().item())
    except (RuntimeError, ValueError) as error:
        print(words in str(error) and "hans_npu" not in sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.split() == ["256.0", "True", "True"], result.stderr
