"""The models of the first release give its answers. `answers.json` was recorded from it."""

import json
from pathlib import Path

import pytest

from .answers import MODELS, answers

RECORDED = json.loads(Path(__file__).with_name("answers.json").read_text("utf-8"))
# Instruction sets round differently, which moves a probability by less than this.
TOLERANCE = 2e-4


def assert_same(found, recorded, place):
    if isinstance(recorded, float):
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
