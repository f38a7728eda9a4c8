import fractions
import json
import os
from pathlib import Path

import pytest
import torch
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.default_planner import _EmptyStateDictLoadPlanner
from torch.distributed.checkpoint.state_dict_loader import _load_state_dict
from xxhash import xxh3_128_hexdigest

import hans_npu
from hans_npu._codecs.container import DTYPES
from hans_npu.integrations.dcp import CompressedReader, CompressedWriter, _index, _writer

pytestmark = pytest.mark.filterwarnings(
    "ignore:torch.distributed is disabled", "ignore:ComplexHalf"
)
SAMPLE = Path(__file__).parents[1] / "samples" / "sharded-checkpoint-v1"


def save(state, folder, **options):
    dcp.save(state, storage_writer=CompressedWriter(folder, **options))


def load(state, folder, **options):
    dcp.load(state, storage_reader=CompressedReader(folder, **options))
    return state


def refusal(match):
    return pytest.raises(dcp.CheckpointException, match=match)


def sample_state():
    weight = (torch.arange(600.0).view(20, 30) / 64).bfloat16()
    return {"model": {"weight": weight}, "groups": [{"lr": 0.5, "step": torch.tensor(3)}]}


def rebuilt(folder):
    state = {}
    _load_state_dict(
        state, CompressedReader(folder), planner=_EmptyStateDictLoadPlanner(), no_dist=True
    )
    return state


def as_bytes(x):
    return x.reshape(-1).view(torch.uint8)


def test_every_dtype_and_shape_comes_back(tmp_path, monkeypatch):
    monkeypatch.setattr(_writer, "PIECE_BYTES", 100)
    bits = torch.randint(256, (2, 3, 160), dtype=torch.uint8, generator=torch.manual_seed(0))
    state = {str(dtype): bits.view(dtype) for dtype in DTYPES}
    state |= {"scalar": torch.tensor(-0.0), "empty": torch.ones(3, 0), "strided": bits[:, :, ::3]}
    save(state, tmp_path)
    got = load({k: torch.empty(x.shape, dtype=x.dtype) for k, x in state.items()}, tmp_path)
    assert all(torch.equal(as_bytes(got[k]), as_bytes(x.contiguous())) for k, x in state.items())


def test_on_every_backend_and_into_another_dtype(backend, tmp_path):
    x = torch.randn(40, 64).bfloat16()
    with backend.active():
        save({"x": x.to(backend.device)}, tmp_path)
        got = load({"x": torch.zeros(40, 64).to(backend.device)}, tmp_path)
    assert torch.equal(got["x"].cpu(), x.float())


def test_a_compressed_model_is_saved_and_loaded(tmp_path):
    models = [torch.nn.Linear(256, 128).bfloat16() for _ in range(2)]
    expected = models[0].weight.clone()
    for model in models:
        assert hans_npu.compress_model(model).compressed
    save(models[0].state_dict(), tmp_path)
    load(models[1].state_dict(), tmp_path)
    assert torch.equal(models[1].weight, expected)
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 0.75 * expected.nbytes


def test_the_stored_sample_opens():
    torch.testing.assert_close(rebuilt(SAMPLE), sample_state(), rtol=0, atol=0)


def test_a_save_replaces_the_last_only_when_it_finishes(tmp_path, monkeypatch):
    (tmp_path / "notes.txt").touch()
    save({"x": torch.ones(4)}, tmp_path)
    with refusal("overwrite is False"):
        save({"x": torch.zeros(4)}, tmp_path, overwrite=False)
    with monkeypatch.context() as patch, refusal("Bad file descriptor"):
        patch.setattr(_writer, "sync", lambda _: os.fstat(-1))
        save({"x": torch.zeros(4)}, tmp_path)
    assert rebuilt(tmp_path)["x"].eq(1).all()
    save({"x": torch.full((4,), 2)}, tmp_path)
    assert rebuilt(tmp_path)["x"].eq(2).all()
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".hans", ".index", ".txt"]


def test_any_flipped_bit_or_cut_is_refused(tmp_path, caplog):
    save(sample_state(), tmp_path)
    for path in tmp_path.iterdir():
        good = path.read_bytes()
        flips = [
            good[:at] + bytes([good[at] ^ 4]) + good[at + 1 :] for at in range(0, len(good), 61)
        ]
        for bad in (*flips, good[:-1], good + b"\0", b""):
            path.write_bytes(bad)
            caplog.clear()
            with refusal(None) as refused:
                rebuilt(tmp_path)
            assert path.name in str(refused.value) + caplog.text
        path.write_bytes(good)


def piece(fields, name="model.weight"):
    return fields["entries"][name][3][0]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda f: f.update(version=2), "needs a newer hans_npu"),
        (lambda f: f.update(entries=[]), "malformed"),
        (lambda f: piece(f).pop(), "malformed"),
        (lambda f: piece(f).__setitem__(0, "../" + piece(f)[0]), "not a rank's file"),
        (lambda f: piece(f).__setitem__(1, -1), "no tensor can have"),
        (lambda f: piece(f).__setitem__(1, 1), "overlap or leave a gap"),
        (lambda f: piece(f).__setitem__(2, 0), "cannot be held"),
        (lambda f: piece(f).__setitem__(3, 0), "not the piece that the index names"),
        (lambda f: piece(f).__setitem__(4, [10, 0]), "overlap, or leave a part of it out"),
        (lambda f: piece(f).__setitem__(4, [11, 0]), "outside its shape"),
        (lambda f: f["entries"]["model.weight"].__setitem__(0, "torch.int16"), "not the piece"),
        (lambda f: f["entries"]["model.weight"].__setitem__(1, [2**40, 30]), "leave a part"),
        (lambda f: f["paths"].update({"groups.0.lr": ["groups", 2**40]}), "far longer"),
    ],
)
def test_a_forged_index_is_refused(edit, message, tmp_path, monkeypatch):
    monkeypatch.setattr(_writer, "PIECE_BYTES", 600)
    save(sample_state(), tmp_path)
    path = tmp_path / _index.NAME
    edit(fields := json.loads(path.read_bytes().partition(b"\n")[2]))
    body = json.dumps(fields)
    path.write_text(f"{xxh3_128_hexdigest(body.encode())}\n{body}")
    with pytest.raises((hans_npu.CorruptDataError, dcp.CheckpointException), match=message):
        CompressedReader(tmp_path).read_metadata()
        rebuilt(tmp_path)


def test_a_missing_file_is_found_even_if_nothing_in_it_is_wanted(tmp_path):
    save({"x": torch.ones(4)}, tmp_path)
    next(tmp_path.glob("*.hans")).unlink()
    with refusal("is missing"):
        load({}, tmp_path)


def test_an_object_runs_no_code_unless_it_is_trusted(tmp_path):
    save({"x": fractions.Fraction(1, 3)}, tmp_path)
    with refusal("could run code"):
        load({"x": None}, tmp_path)
    assert load({"x": None}, tmp_path, weights_only=False)["x"] * 3 == 1
    with torch.serialization.safe_globals([fractions.Fraction]):
        assert load({"x": None}, tmp_path)["x"] * 3 == 1


def test_what_it_cannot_do_is_refused(tmp_path):
    dcp.save({"x": torch.ones(1)}, checkpoint_id=tmp_path)
    with pytest.raises(ValueError, match="use FileSystemReader"):
        CompressedReader(tmp_path).read_metadata()
    with pytest.raises(ValueError, match="must name a folder"):
        CompressedWriter("scheme://folder")
    with pytest.raises(ValueError, match="needs use_collectives=True"):
        dcp.save({}, storage_writer=CompressedWriter(tmp_path), use_collectives=False)
