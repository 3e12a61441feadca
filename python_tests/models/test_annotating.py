import shutil
import warnings
from pathlib import Path

import pytest

from temporal_fast import Annotator, Document, InputError, TemporalFastWarning
from temporal_fast._models import location as model_location
from temporal_fast.annotator import _choice as _annotating
from temporal_fast.annotator._choice import AnnotatorChoice, Provenance

SMALL = Path(__file__).parent.parent / "annotator" / "fixtures" / "v1"


def test_an_annotator_with_a_parser_is_refused():
    annotator = Annotator.from_pretrained(SMALL)
    assert AnnotatorChoice(annotator).load() is annotator
    with pytest.raises(InputError, match="an annotator or a parser, not both"):
        AnnotatorChoice(annotator, "builtin")


def test_a_model_finds_the_shipped_annotator_that_it_was_trained_with(tmp_path, monkeypatch):
    default, small = AnnotatorChoice().fingerprint, AnnotatorChoice(SMALL).fingerprint
    assert default != small
    assert AnnotatorChoice(trained_with=small).fingerprint == default
    assert AnnotatorChoice(trained_with=default, saved=SMALL).fingerprint == small
    shutil.copytree(SMALL, tmp_path / "older")
    (tmp_path / "annotator-2").symlink_to(model_location.SHIPPED / "annotator-2")
    for module in (model_location, _annotating):
        monkeypatch.setattr(module, "SHIPPED", tmp_path)
    assert AnnotatorChoice(trained_with=small).load().fingerprint == small
    assert AnnotatorChoice("annotator-2", trained_with=small).fingerprint == default


def test_each_other_source_is_reported_once():
    provenance = Provenance("the model", "builtin", "abc")
    sources = [("builtin", "abc"), (None, None), ("stanza", "abc"), ("builtin", "xyz")] * 2
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", TemporalFastWarning)
        provenance.check(Document("", parser=parser, annotator=name) for parser, name in sources)
    first, second = (str(warning.message) for warning in caught)
    assert "the parser builtin, and is given that of stanza" in first
    assert "the annotator abc, and is given that of xyz" in second
