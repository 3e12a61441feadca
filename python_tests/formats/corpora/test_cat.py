from hypothesis import given

from ..helpers import mentions, read, save
from .test_tdg import sentences


def cat(name, sentences, marks, label):
    tokens = "".join(
        f'<token t_id="{s}.{t}" sentence="{s}">{word}</token>\n'
        for s, sentence in enumerate(sentences)
        for t, word in enumerate(sentence)
    )
    marks = "".join(
        f'<{tag} m_id="{n}"><token_anchor t_id="{token}"/></{tag.split()[0]}>'
        for n, (tag, token) in enumerate(marks)
    )
    link = f'<TLINK {label}><source m_id="0"/><target m_id="1"/></TLINK>'
    return (
        f'<Document doc_name="{name}">{tokens}<Markables>{marks}</Markables>'
        f"<Relations>{link}</Relations></Document>"
    )


@given(sentences)
def test_event_storyline(tmp_path, sentences):
    opening = [["http", ":", "2009"], ["7", "am", "Dec", "7"], ["Updated", "Dec", ".", "8", "2009"]]
    marks = [('TIME_DATE DCT="TRUE" value="t_2009:12:7"', "1.2"), ("NEG_ACTION_STATE", "3.0")]
    save(tmp_path / "split.tsv", "3\ttest\n")
    content = cat("3_1ecbplus.xml", opening + sentences, marks, 'relType="AFTER"')
    (document,) = read(tmp_path / "3/a.xml", content)
    assert document.tokens == [word for sentence in sentences for word in sentence]
    assert (mentions(document), document.events[0].status) == ([sentences[0][0]], "BEFORE")
    assert (document.year, document.group) == (2009, "topic-3")
    assert document.metadata == {"annotated": [[0, len(" ".join(sentences[0]))]], "split": "test"}


def test_meantime_is_labelled_in_its_opening_only(tmp_path):
    lines = [["Wall", "falls"], ["May", "3", ",", "2009"], *[["Yes", "."]] * 4, ["Later", "."]]
    marks = [("EVENT_MENTION", "0.1"), ('TIMEX3 functionInDocument="NONE"', "1.0")]
    (document,) = read(tmp_path / "a.xml", cat("wall", lines, marks, 'reltype="BEFORE"'))
    assert document.text == "Wall falls\n\nYes. Yes. Yes. Yes. Later."
    assert (document.year, document.times, document.links) == (2009, [], [])
    assert document.metadata["annotated"][-1][1] == document.text.index(" Later")
