import pytest
from hypothesis import given
from hypothesis import strategies as st

from temporal_fast import InputError
from temporal_fast.text import STATUSES, Link

from ..helpers import mentions, read, save, texts, words


def anafora(entities, relation=""):
    rows = "".join(
        f"\n<entity><id>{n}@e</id><span>{span}</span><type>{kind}</type><properties>"
        f"<DocTimeRel/><DocTimeRel>{label}</DocTimeRel></properties></entity>"
        for n, (span, kind, label) in enumerate(entities)
    )
    return f"<data><annotations>{rows}{relation}</annotations></data>"


@given(texts(), words, st.sampled_from([*STATUSES, "BEFORE/OVERLAP", "BEFORE-OVERLAP"]))
def test_anafora_offsets_count_characters_and_line_ends(tmp_path, before, word, label):
    save(tmp_path / "n.1/n.1", before + word)
    save(tmp_path / "n.1/n.1.Coreference.gold.completed.xml", anafora([]))
    save(tmp_path / "n.1/n.1.Temporal-Relation.first.inprogress.xml", anafora([]))
    entity = (f"{len(before)},{len(before + word)}", "EVENT", label)
    save(tmp_path / "n.1/n.1.Temporal-Relation.gold.completed.xml", anafora([entity]))
    (document,) = read(tmp_path)
    assert (document.id, mentions(document)) == ("n.1", [word])
    assert document.events[0].status == (label if label in STATUSES else "OVERLAP")


def test_red(tmp_path):
    post = "0a" * 16 + ".mpdf"
    source = '<post datetime="2011-05-06">\r\n2011-05-06 We gave it up.</post>'
    entities = [
        ("44,48;52,54", "EVENT", "BEFORE"),
        ("30,40", "DOCTIME", ""),
        ("41,43", "ENTITY", ""),
    ]
    relation = (
        "<relation><type>TLINK</type><properties><Source>0@e</Source><Type>BEFORE/CAUSES</Type>"
        "<Target>1@e</Target></properties></relation>"
    )
    for name in (f"deft/{post}", "proxy/NYT_ENG_1.2", "proxy/NYT_ENG_1.3"):
        save(tmp_path / f"data/source/{name}", source)
        annotation = tmp_path / f"data/annotation/{name}.RED-Relation.gold.completed.xml"
        save(annotation, anafora(entities, relation))
    save(tmp_path / "docs/splits.txt", f"dev set:\ndeft/{post}\n\ntest set:\nproxy/NYT_ENG_1.3\n")
    documents = read(tmp_path)
    assert [(d.domain, d.metadata["split"]) for d in documents] == [
        ("forum", "valid"),
        ("news", "train"),
        ("news", "test"),
    ]
    assert (len(documents[0].text), documents[0].text.strip()) == (len(source), "We gave it up.")
    assert (mentions(documents[0]), documents[0].links) == (["gave it up"], [Link(1, 0, "BEFORE")])


@pytest.mark.parametrize(
    ("span", "label", "cause"),
    [("0,99", "AFTER", "the span 0-99"), ("0", "AFTER", "the span '0'"), ("0,2", "X", "unknown")],
)
def test_anafora_faults_name_their_line(tmp_path, span, label, cause):
    save(tmp_path / "n.txt", "It rains")
    with pytest.raises(InputError, match=rf"completed\.xml:2: {cause}"):
        read(tmp_path / "n.Temporal.gold.completed.xml", anafora([(span, "EVENT", label)]))
