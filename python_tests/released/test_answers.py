"""Each model gives the answers in `answers.json`, which the release that wrote it recorded."""

import json
from pathlib import Path

import pytest

from temporal_fast.text._calendar import FIRST_YEAR, LAST_YEAR

from .answers import MODELS, answers

RECORDED = json.loads(Path(__file__).with_name("answers.json").read_text("utf-8"))
# Instruction sets round differently, which moves a probability by less than this.
TOLERANCE = 2e-4


def assert_same(found, recorded, place):
    if place.endswith(".interval"):  # A range now opens where the text may be from other years.
        assert found[0] in (recorded[0], FIRST_YEAR) and found[1] in (recorded[1], LAST_YEAR), place
    elif isinstance(recorded, float):
        assert found == pytest.approx(recorded, abs=TOLERANCE), place
    elif isinstance(recorded, dict):
        assert found.keys() == recorded.keys(), place
        for key, value in recorded.items():
            assert_same(found[key], value, f"{place}.{key}")
    elif isinstance(recorded, list):
        assert len(found) == len(recorded), place
        for index, value in enumerate(recorded):
            assert_same(found[index], value, f"{place}[{index}]")
    else:
        assert found == recorded, place


@pytest.mark.filterwarnings("ignore:.*trained on the output")
@pytest.mark.parametrize("name", MODELS)
def test_a_released_model_gives_its_released_answers(name):
    # A stored model stays in float32 unasked.
    options = {} if name.startswith("stored") else {"precision": "float32"}
    assert_same(json.loads(json.dumps(answers(name, **options))), RECORDED[name], name)


@pytest.mark.filterwarnings("ignore:.*trained on the output")
@pytest.mark.parametrize("name", [name for name in MODELS if name.startswith("stored")])
def test_a_migrated_model_is_saved_with_its_fingerprint_and_answers(name, tmp_path):
    kind, folder, ask = MODELS[name]
    kind.from_pretrained(folder, device="cpu").save_pretrained(tmp_path / "new")
    old, new = (json.loads((one / "config.json").read_text()) for one in (folder, tmp_path / "new"))
    assert (old["format_version"], new["format_version"]) == (1, 2)
    model = kind.from_pretrained(tmp_path / "new", device="cpu")
    assert model.fingerprint == new["fingerprint"] == old["fingerprint"]
    assert_same(json.loads(json.dumps(ask(model))), RECORDED[name], name)


@pytest.mark.parametrize("name", ["stored joint model", "stored dater"])
def test_changed_weights_lose_the_stored_fingerprint(name):
    kind, folder, _ = MODELS[name]
    model = kind.from_pretrained(folder, device="cpu")
    stored = model.fingerprint
    next(model.parameters()).data.add_(1)
    assert model.fingerprint != stored
