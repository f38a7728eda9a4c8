import re

import huggingface_hub
import pytest
import safetensors.torch
import torch
import transformers

import hans_npu
from demonstration import storing
from demonstration.__main__ import main
from serving_cases import VOCABULARY, tiny

RESTORED = "Every restored file has the SHA-256 of its original."
UPDATED = "Every weight of the server now has the trainer's bits."


@pytest.fixture
def demo(tmp_path, monkeypatch, capsys):
    """Returns what it printed as one line, having checked its width and that no input changed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(storing, "MOST_SIMULATED_VALUES", 1 << 15)
    # The demo quietens transformers for the whole process.
    monkeypatch.setattr(transformers.logging, "set_verbosity_error", lambda: None)

    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    def run(*arguments):
        before = contents()
        capsys.readouterr()
        main(arguments)
        lines = capsys.readouterr().out.splitlines()
        assert max(map(len, lines)) <= 80
        assert contents() == before
        return " ".join(" ".join(lines).split())

    return run


def save_with_tokenizer(model, folder):
    model.save_pretrained(folder)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "what", "is", "the", "a", "model"]
    words += [f"word{n}" for n in range(VOCABULARY - len(words))]
    transformers.BertTokenizer({word: n for n, word in enumerate(words)}).save_pretrained(folder)


def save_a_file():
    torch.manual_seed(0)
    tensors = {"w": torch.randn(64, 64), "step": torch.tensor(3), "none": torch.empty(0)}
    safetensors.torch.save_file(tensors, "one.safetensors")
    return "one.safetensors"


@pytest.mark.parametrize(("dtype", "codec"), [(torch.bfloat16, "flat"), (torch.float32, "dense")])
def test_a_language_model_is_stored_served_and_trained(demo, dtype, codec):
    save_with_tokenizer(tiny(dtype=dtype), "tuned")
    tiny(dtype=dtype, seed=1).save_pretrained("base")
    text = demo("tuned", "--base", "base")
    assert text.count(RESTORED) == 2 and "It is a delta from" in text
    assert re.search(rf"plain: word\d+.* {codec}: word\d+", text)
    assert float(re.search(r"Weights, MB \S+ \S+ (\S+)", text)[1]) < 0.95
    assert "One AdamW step" in text and UPDATED in text and "second time is refused" in text
    assert float(re.search(r"a delta \S+ \S+ (\S+)%", text)[1]) < 10


@pytest.mark.parametrize("reason", ["has no config.json", "has no tokenizer", "with LlamaModel"])
def test_a_model_that_cannot_generate_is_told_why(demo, reason):
    name = "folder"
    if "config" in reason:
        name = save_a_file()
    elif "tokenizer" in reason:
        tiny("gpt2").save_pretrained(name)
    else:
        save_with_tokenizer(tiny().model, name)
    text = demo(name)
    assert re.search(f"cannot generate text here: [^.]*{reason}", text)
    assert all(part in text for part in (RESTORED, "a row times each", "MADE-UP", UPDATED))


def test_without_the_hub_the_model_is_labelled_as_generated(demo, monkeypatch):
    def unreachable(name, **options):
        raise OSError("Network is unreachable")

    monkeypatch.setattr(huggingface_hub, "snapshot_download", unreachable)
    text = demo()
    assert all(part in text for part in ("GENERATED", RESTORED, "MADE-UP", UPDATED))


def test_a_path_that_is_missing_is_named(demo):
    with pytest.raises(SystemExit, match=r"missing\.safetensors: No such file"):
        demo("missing.safetensors")


def test_a_delta_that_is_not_applied_fails_the_demo(demo, monkeypatch):
    decompress = hans_npu.decompress
    monkeypatch.setattr(
        hans_npu, "decompress", lambda *given, base=None, out=None: base or decompress(*given)
    )
    with pytest.raises(SystemExit, match="FAILED: the bits differ"):
        demo(save_a_file())
