import dataclasses
import errno
import json
import os
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import torch

from temporal_fast import InputError, TemporalFastWarning
from temporal_fast._models import location as _sources
from temporal_fast.training import ModelFormat, load_experiment, save_experiment

FORMAT = ModelFormat("toy")
CONFIG = {"width": 3}
EXTRAS = {"words": ["café", "🙂"]}
TENSORS = {
    "weight": torch.linspace(-1, 1, 12).view(3, 4).T,
    "large": torch.tensor([1e6, 0.1]),
    "counts": np.arange(3),
    "empty": torch.zeros(0, 2),
    "scalar": torch.tensor(2.0),
}


@pytest.fixture
def folder(tmp_path):
    FORMAT.save(tmp_path / "model", CONFIG, TENSORS, EXTRAS)
    return tmp_path / "model"


@pytest.fixture(autouse=True)
def hub(monkeypatch):
    """Stands in for the Hub: the folder of each repository, and the requests made."""
    repositories, requests = {}, []

    def download(repository, revision, allow_patterns):
        requests.append((repository, revision, allow_patterns))
        if repository not in repositories:
            raise OSError("404 Client Error.\n\nRepository Not Found")
        return str(repositories[repository])

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download, raising=False)
    return repositories, requests


def check_contents(saved):
    assert (saved.config, saved.extras) == (CONFIG, EXTRAS)
    expected = {name: torch.as_tensor(value) for name, value in TENSORS.items()}
    torch.testing.assert_close(saved.tensors, expected, atol=1e-7, rtol=0)


def test_round_trip(folder):
    check_contents(FORMAT.load(folder))
    assert sorted(os.listdir(folder)) == ["config.json", "model.safetensors", "words.json"]


def test_a_version_1_folder_loads():
    check_contents(FORMAT.load(Path(__file__).parent / "fixtures" / "model-v1"))


def test_half_storage_rounds_but_keeps_types_range_and_fingerprint(folder, tmp_path):
    fingerprint = FORMAT.save(tmp_path / "half", CONFIG, TENSORS, EXTRAS, half=True)
    saved = FORMAT.load(tmp_path / "half")
    assert torch.equal(saved.tensors["weight"], TENSORS["weight"].half().float())
    assert saved.tensors["weight"].dtype == torch.float32
    assert torch.equal(saved.tensors["large"], TENSORS["large"])
    assert fingerprint == saved.fingerprint == FORMAT.load(folder).fingerprint
    assert fingerprint == FORMAT.fingerprint(saved.config, saved.tensors, saved.extras)


def test_the_fingerprint_follows_every_part():
    variants = [
        (CONFIG, TENSORS, EXTRAS),
        ({"width": 4}, TENSORS, EXTRAS),
        (CONFIG, {**TENSORS, "scalar": torch.tensor(2.01)}, EXTRAS),
        (CONFIG, TENSORS, {"words": []}),
    ]
    assert len({FORMAT.fingerprint(*variant) for variant in variants}) == 4


def test_only_a_model_is_overwritten_and_only_when_asked(folder, tmp_path):
    (folder / "README.md").write_text("card")
    (folder / "notes.json").write_text("{}")
    with pytest.raises(InputError, match="already exists"):
        FORMAT.save(folder, {}, {})
    FORMAT.save(folder, {"width": 5}, TENSORS, overwrite=True)
    assert FORMAT.load(folder).config == {"width": 5}
    assert set(os.listdir(folder)) == {
        "README.md",
        "config.json",
        "model.safetensors",
        "notes.json",
    }
    with pytest.raises(InputError, match="not a saved model"):
        FORMAT.save(tmp_path, {}, {}, overwrite=True)


def test_a_full_disk_leaves_the_old_model(folder, monkeypatch):
    def write_half(path, data):
        with open(path, "wb") as file:
            file.write(data[: len(data) // 2])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "write_bytes", write_half)
    with pytest.raises(InputError, match="No space"):
        FORMAT.save(folder, {"width": 5}, TENSORS, overwrite=True)
    check_contents(FORMAT.load(folder))
    assert os.listdir(folder.parent) == ["model"]


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("model.safetensors", lambda data: data[:-5], "model.safetensors is truncated"),
        ("model.safetensors", lambda data: data[:-1] + b"\x01", "does not match its checksum"),
        ("model.safetensors", lambda data: b"version https://git-lfs", "git lfs pull"),
        ("model.safetensors", None, "model.safetensors is missing"),
        ("words.json", None, "words.json is missing"),
        ("config.json", None, "not a temporal_fast model"),
        ("config.json", lambda data: data[:50], "config.json is truncated"),
        ("config.json", lambda data: b'{"model_type": "bert"}', "not a temporal_fast model"),
        ("config.json", lambda data: b"[]", "not a temporal_fast model"),
        ("config.json", lambda data: data.replace(b'"width": 3', b'"width": 4'), "has changed"),
        ("config.json", lambda data: data.replace(b'"kind"', b'"sort"'), "'kind' is missing"),
        ("config.json", lambda data: data.replace(b'"toy"', b'"ad3"'), "of kind 'ad3'"),
        ("config.json", lambda data: data.replace(b'ion": 1', b'ion": 2'), "newer format 2"),
    ],
)
def test_a_bad_model_gets_one_line(folder, name, damage, message):
    if damage:
        (folder / name).write_bytes(damage((folder / name).read_bytes()))
    else:
        (folder / name).unlink()
    with pytest.raises(InputError, match=message) as caught:
        FORMAT.load(folder)
    assert str(caught.value).startswith(str(folder)) and "\n" not in str(caught.value)


def test_weights_that_do_not_fit_are_damage(folder):
    saved = FORMAT.load(folder)
    with pytest.raises(InputError, match=r"damaged model .* size mismatch"), saved.reading():
        torch.nn.Linear(2, 2).load_state_dict(saved.tensors)


def test_migrations_run_in_order(folder):
    def setting(change):
        return lambda saved: dataclasses.replace(saved, config=change(saved.config))

    migrations = {
        2: setting(lambda config: {"size": config["size"] * 2}),
        1: setting(lambda config: {"size": config["width"] + 1}),
    }
    assert ModelFormat("toy", 3, migrations).load(folder).config == {"size": 8}
    with pytest.raises(InputError, match="can no longer be read"):
        ModelFormat("toy", 2).load(folder)


def test_a_shipped_name_wins_over_a_folder_with_a_warning(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(_sources, "SHIPPED", tmp_path / "shipped")
    FORMAT.save(tmp_path / "shipped" / "model", {"shipped": True}, {})
    monkeypatch.chdir(tmp_path)
    with pytest.warns(TemporalFastWarning, match=r"\./model"):
        assert FORMAT.load("model").config == {"shipped": True}
    check_contents(FORMAT.load("./model"))


def test_hub_ids(folder, hub):
    repositories, requests = hub
    repositories["archive/dater"] = folder
    check_contents(FORMAT.load("archive/dater"))
    check_contents(FORMAT.load("hf://archive/dater@v2"))
    patterns = ["*.json", "*.safetensors"]
    assert requests == [("archive/dater", None, patterns), ("archive/dater", "v2", patterns)]
    with pytest.raises(InputError, match=r"no such folder, .* Hub \(404 Client Error\.\)$"):
        FORMAT.load("archive/other")


@pytest.mark.parametrize(
    "source", ["", "datr", "./a/b", "../b", "a/b/c", "models/datr", "modles/dater", Path("a/b")]
)
def test_a_mistyped_path_never_reaches_the_hub(source, hub, tmp_path, monkeypatch):
    (tmp_path / "models" / "dater").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="no such model folder"):
        FORMAT.load(source)
    assert hub[1] == []


@pytest.mark.parametrize(
    "source", ["models/letters", "out/my-dater", "Runs2/a", "stanford/glove.6B.txt", "leters/a"]
)
def test_a_path_from_another_folder_never_reaches_the_hub(source, hub, tmp_path, monkeypatch):
    (tmp_path / "letters").mkdir()
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="no such model folder"):
        FORMAT.load(source)
    assert hub[1] == []


def test_a_download_names_its_repository_first(hub, capsys):
    with pytest.raises(InputError):
        FORMAT.load("hf://models/dater-1.5b")
    assert capsys.readouterr().err == "Fetching models/dater-1.5b from the Hugging Face Hub\n"


def test_experiments_round_trip(tmp_path):
    path = tmp_path / "runs" / "study.json"
    parts = {"splits": {"test": np.arange(2)}, "predictions": torch.tensor([[0.5]])}
    save_experiment(path, "study", config={"format": FORMAT, "data": Path("a")}, **parts)
    record = load_experiment(path)
    assert record["config"] == {"format": dataclasses.asdict(FORMAT), "data": "a"}
    assert (record["splits"], record["predictions"]) == ({"test": [0, 1]}, [[0.5]])
    with pytest.raises(InputError, match="exists"):
        save_experiment(path, "study", config={}, **parts)
    path.write_text(json.dumps({**record, "format_version": 2}))
    with pytest.raises(InputError, match="newer format"):
        load_experiment(path)
