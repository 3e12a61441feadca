import dataclasses

import pytest
import torch

from temporal_fast import InputError
from temporal_fast._io.record import RecordFormat
from temporal_fast._models import checkpoint
from temporal_fast.training import _experiments as experiments
from temporal_fast.training import load_experiment, save_experiment

NOTES = RecordFormat(
    "temporal_fast.note",
    version=3,
    migrations={
        2: lambda record: {**record, "size": record["size"] * 2},
        1: lambda record: {**record, "size": record["size"] + 1},
    },
)


def note(version):
    return {"format": NOTES.name, "format_version": version, "size": 3}


def bump(monkeypatch, module, migration):
    """Makes a module's format one version newer, as a later release would."""
    old = module._FORMAT
    migrations = {**old.migrations, old.version: migration}
    new = dataclasses.replace(old, version=old.version + 1, migrations=migrations)
    monkeypatch.setattr(module, "_FORMAT", new)


@pytest.mark.parametrize(("version", "size"), [(1, 8), ("1", 8), (2, 6), (3, 3)])
def test_older_versions_migrate_in_order(version, size):
    assert NOTES.read(note(version), "a.json")["size"] == size


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (note(4), "newer format 4, and this temporal_fast reads up to 3"),
        (note(0), "can no longer be read"),
        (note(None), "no valid format_version"),
        ({**note(3), "format": "other"}, "not a temporal_fast note"),
        ([], "not a temporal_fast note"),
    ],
)
def test_what_cannot_be_read_is_named(record, message):
    with pytest.raises(InputError, match=f"^a.json: .*{message}"):
        NOTES.read(record, "a.json")


def test_a_checkpoint_opens_after_a_version_bump(tmp_path, monkeypatch):
    checkpoint.save_checkpoint(tmp_path / "old", {"seed": 1}, {"weight": torch.ones(2)})
    bump(monkeypatch, checkpoint, lambda old: {**old, "state": {"w": old["state"]["weight"]}})
    checkpoint.save_checkpoint(tmp_path / "new", {"seed": 1}, {"w": torch.ones(2)})
    for name in ("old", "new"):
        assert checkpoint.load_checkpoint(tmp_path / name, {"seed": 1})["w"].tolist() == [1, 1]


def test_an_experiment_opens_after_a_version_bump(tmp_path, monkeypatch):
    save_experiment(tmp_path / "old", "study", config={}, splits={}, predictions=[2])
    bump(monkeypatch, experiments, lambda old: {**old, "title": old["name"]})
    record = load_experiment(tmp_path / "old")
    assert (record["title"], record["predictions"]) == ("study", [2])
