import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from temporal_fast import InputError
from temporal_fast.text import validate

from .catalogues.test_xlsx import workbook
from .corpora.test_anafora import anafora
from .corpora.test_cat import cat
from .corpora.test_gigaword import gigaword
from .corpora.test_neuraldater import neuraldater
from .corpora.test_tdg import tdg
from .documents.test_conllu import row
from .documents.test_docx import word_file
from .documents.test_mail import mailbox, message
from .documents.test_pdf import pdf
from .documents.test_timeml import timeml
from .helpers import read, save

SAMPLES = {
    "a.tml": timeml('<TLINK relType="AFTER" eventInstanceID="ei9" relatedToTime="t0"/>'),
    "a.xml": cat("a", [["It"], ["fell"]], [("TIMEX3", "0.0"), ("EVENT_MENTION", "1.0")], ""),
    "n.T.gold.completed.xml": anafora([("0,2", "EVENT", "AFTER")]),
    "a.txt": tdg([["It", "fell"]], ["1_1_1\tEvent\t0_0_3\tbefore"]),
    "a.conllu": '# temporal_fast = {"format_version": 1, "events": [[0, 1]]}\n' + row(1, "a", 0),
    "a.sgml": gigaword(["It fell."]),
    "a.pkl": pickle.dumps(neuraldater(["It", "fell"]), 2),
    "a.csv": 'id,date,text\n1,3 May 2008,"a, b"\n2,1999,c\n',
    "a.json": '[{"text": "ab", "events": [[0, 1]], "date": "2001-02-03"}, {"text": "c"}]',
    "a.eml": message("Café", cte="base64", html="<p>Café</p>").as_bytes(),
    "a.mbox": mailbox([message("It fell."), message("It rose.", cte="quoted-printable")]),
    "a.mht": message("<p>It fell.</p>", subtype="html", cte="base64").as_bytes(),
    "a.pdf": pdf(["It fell."], created="D:20170314"),
    "a.docx": word_file(["It fell."]),
    "a.xlsx": workbook([["id", "text"], [1, "It fell."]]),
    "a.html": '<meta name="date" content="2011-05-06"><p>It <time>fell</time>.<br>So.</p>',
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", SAMPLES)
@settings(max_examples=50)
@given(data=st.data())
def test_a_damaged_file_gives_sound_documents_or_one_line(tmp_path, name, data):
    save(tmp_path / "n", "It rains")
    content = SAMPLES[name] if isinstance(SAMPLES[name], bytes) else SAMPLES[name].encode()
    start = data.draw(st.sampled_from(range(len(content))))
    patch = data.draw(st.binary(max_size=2) | st.sampled_from([b"9", b"-", b'"', b"\n", b"\r"]))
    try:
        documents = read(tmp_path / name, content[:start] + patch + content[start + 1 :])
    except InputError as error:
        assert name in str(error) and "\n" not in str(error)
    else:
        for document in documents:
            validate(document)
