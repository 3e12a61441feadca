import datetime
import email.utils
import gzip
import io
import sys
from email.generator import BytesGenerator
from email.message import EmailMessage

import pytest
from hypothesis import given
from hypothesis import strategies as st

from temporal_fast import InputError, TemporalFastWarning
from temporal_fast.formats import read_documents
from temporal_fast.formats._sources import files
from temporal_fast.text import StatedDate

from ..helpers import days, losses, read, save, words

DATE = "Tue, 14 Mar 2017 23:30:00 -0800"
HEADERS = f"From: clerk@example.org\nDate: {DATE}\n"
lines = st.lists(words, max_size=20).map(" ".join) | st.sampled_from(["From here on", "Note: no"])
bodies = st.lists(lines, max_size=5).map(lambda lines: "\n".join(["Sir,", *lines, "Yours\n"]))


def message(body, date=DATE, html=None, **content):
    mail = EmailMessage()
    mail["From"], mail["Date"], mail["Subject"] = "clerk@example.org", date, "The café’s roof"
    mail.set_content(body, **content)
    if html:
        mail.add_alternative(html, subtype="html")
        mail.set_boundary("part")
    return mail


def mailbox(messages):
    content = io.BytesIO()
    for mail in messages:
        content.write(b"From clerk@example.org Tue Mar 14 09:12:00 2017\n")
        BytesGenerator(content, mangle_from_=True).flatten(mail)
        content.write(b"\n")
    return content.getvalue()


@given(
    bodies,
    days,
    st.sampled_from([("utf-8", "8bit"), ("utf-8", "quoted-printable"), ("utf-16", "base64")]),
    st.sampled_from([b"\n", b"\r\n"]),
    st.sampled_from(["a.eml", "a.txt", "1489482720.M1P2.host"]),
    st.sampled_from([None, "<p>Another form</p>"]),
)
def test_a_message_gives_its_decoded_body(tmp_path, body, day, coding, line_end, name, html):
    date = email.utils.format_datetime(datetime.datetime(day.year, day.month, day.day, 23))
    mail = message(body, date, html, charset=coding[0], cte=coding[1])
    if coding[0] == "utf-16":  # The library would join its lines with single bytes.
        mail = message(body.encode("utf-16"), date, maintype="text", subtype="plain")
        mail.set_param("charset", "utf-16")
    (document,) = read(tmp_path / name, mail.as_bytes().replace(b"\n", line_end))
    assert (document.text, document.id, document.year) == (body, str(tmp_path / name), None)
    assert document.stated == StatedDate(str(day), "mail header", date)


@given(st.lists(bodies, min_size=1, max_size=4), st.sampled_from(["a.mbox", "Inbox", "a.mbox.gz"]))
def test_a_mailbox_gives_a_document_for_each_message(tmp_path, texts, name):
    content = mailbox(message(text, cte="8bit") for text in texts)
    documents = read(tmp_path / name, gzip.compress(content) if name.endswith("gz") else content)
    assert [d.text for d in documents] == texts
    starts = [n for n, line in enumerate(content.split(b"\n"), 1) if line.startswith(b"From ")]
    assert [d.id for d in documents] == [f"{tmp_path / name}:{line}" for line in starts]


def test_a_mailbox_streams(monkeypatch):
    content = io.BytesIO(mailbox([message("Rain. " * 100)]) * 2000)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(content))
    stream = iter(read_documents("-"))
    assert next(stream).stated.value == "2017-03-14"
    assert content.tell() < len(content.getvalue()) / 10


def test_a_sentence_that_starts_with_from_ends_no_message(tmp_path):
    body = "Sir,\n\nFrom the first day on\nNote: it rained.\n"
    assert [d.text for d in read(tmp_path / "a.mbox", f"From -\n{HEADERS}\n{body}")] == [body]


def test_a_message_over_the_limit_costs_no_other(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_RECORD_SIZE", 2000)
    content = mailbox(map(message, ["a", "Rain.\n" * 500, "c"]))
    with pytest.warns(TemporalFastWarning, match=r"a\.mbox:\d+: a message is over the limit"):
        assert [d.text for d in read(tmp_path / "a.mbox", content, on_error="skip")] == [
            "a\n",
            "c\n",
        ]


def test_attachments_are_left_out_and_counted(tmp_path):
    mail = message("Before the picture.")
    mail.add_attachment(b"\x89PNG", "image", "png", filename="wall.png", disposition="inline")
    mail.add_attachment("After the picture.", disposition="inline")
    mail.add_attachment("Minutes of 1987", filename="minutes.txt")
    mail.add_attachment(message("An older mail.", "Mon, 1 Jan 1990 09:00:00 +0000"))
    (document,), warning = losses(tmp_path / "a.eml", mail.as_bytes())
    assert document.text.split() == ["Before", "the", "picture.", "After", "the", "picture."]
    assert document.stated.value == "2017-03-14"
    assert "a.eml: left out attachments: 3 (first 'wall.png'" in warning


def test_html_mail_keeps_all_that_it_shows(tmp_path):
    html = (
        "<style>p {}</style><div style='display: none'>Preview</div><div>Dear <b>Sir</b>,<br>\nhi"
        "</div><ul><li>See you <time>in May</time></li></ul><footer>The clerk</footer>"
    )
    for mail in (message(html, subtype="html"), message(" ", html=html)):
        (document,) = read(tmp_path / "a.eml", mail.as_bytes())
        assert document.text == "Dear Sir,\nhi\n\nSee you in May\n\nThe clerk"


@pytest.mark.parametrize(
    ("text", "declared", "saved_as"),
    [
        ("The café’s roof", "iso-8859-1", "cp1252"),
        ("The café’s roof", "us-ascii", "utf-8"),
        ("The café’s roof", "unknown-8bit", "cp1252"),
        ("Wałęsa spoke", "iso-8859-2", "iso-8859-2"),
        ("Rain – and more", "gb2312", "gbk"),
        ("It’s ก", "windows-874", "cp874"),
        ("In 東京", "iso-2022-jp", "iso-2022-jp"),
    ],
)
def test_declared_encodings(tmp_path, text, declared, saved_as):
    content = f"{HEADERS}Content-Type: text/plain; charset={declared}\n\n{text}"
    assert read(tmp_path / "a.eml", content.encode(saved_as))[0].text == text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_mail_that_an_editor_saved_again(tmp_path, encoding):
    content = mailbox([message("Café", cte="8bit")] * 2).decode().encode(encoding)
    assert [d.text for d in read(tmp_path / "a.mbox", content)] == ["Café\n"] * 2


def test_flowed_text_is_joined(tmp_path):
    kind = "Content-Type: text/plain; format=flowed; delsp=yes"
    content = f"{HEADERS}{kind}\n\nIt fell in Septem \nber  \n1998.\n From me\n-- \nThe clerk"
    assert read(tmp_path / "a.eml", content)[0].text == (
        "It fell in September 1998.\nFrom me\n-- \nThe clerk"
    )


def test_headers_are_columns_where_they_are_named(tmp_path):
    content = message("Rain").as_bytes()
    options = {"keep_columns": ["subject", "cc"], "date_column": "date", "group_column": "from"}
    (document,) = read(tmp_path / "a.eml", content, **options)
    assert document.metadata == {"subject": "The café’s roof", "cc": None}
    assert (document.year, document.group) == (2017, "clerk@example.org")


def test_a_text_file_with_headers_keeps_them_and_states_their_date(tmp_path):
    (document,) = read(tmp_path / "a.txt", f"{HEADERS}\nRain.")
    assert (document.text, document.stated.value) == (f"{HEADERS}\nRain.", "2017-03-14")
    memo = "From: The clerk\nDate: 14 March 2017\n\nRain."
    assert [(d.text, d.stated) for d in read(tmp_path / "memo", memo)] == [(memo, None)]


def test_a_date_header_that_is_no_date_is_reported(tmp_path):
    (document,), warning = losses(tmp_path / "a.eml", "From: a@example.org\nDate: soon\n\nRain.")
    assert (document.text, document.stated) == ("Rain.", None) and "'soon'" in warning


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.eml", "Just some words.", "has no mail headers"),
        ("a.mbox", "Just some words.", "is not a mailbox"),
        ("a.eml", f"{HEADERS}Content-Type: application/pkcs7-mime\n\nAAAA", "is encrypted"),
        ("a.eml", f"{HEADERS}Content-Type: multipart/mixed; boundary=x\n\nRain", "boundary"),
        ("a.eml", f"{HEADERS}Content-Transfer-Encoding: base64\n\nUmFpb", "base64 text is trunc"),
    ],
    ids=range(5),
)
def test_refusals(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=rf"{name}.*{cause}"):
        read(save(tmp_path / name, content))


@pytest.mark.parametrize("name", ["base64 ", "BASE64 (by the gateway)", '"base64"', "\n base64"])
def test_a_coding_with_more_than_its_name(tmp_path, name):
    content = f"From: a@example.org\nContent-Transfer-Encoding: {name}\n\nSXQgZmVsbC4=\n"
    assert read(tmp_path / "a.eml", content)[0].text == "It fell."


@pytest.mark.parametrize("name", ["a.mbox", "Inbox"])
@pytest.mark.parametrize("line_end", [b"\r\n", b"\r"])
def test_a_mailbox_with_other_line_ends(tmp_path, name, line_end):
    content = mailbox([message("Rain.\nMore rain."), message("Snow.")])
    expected = read(tmp_path / name, content)
    assert (
        len(expected) == 2 and read(tmp_path / name, content.replace(b"\n", line_end)) == expected
    )


def test_an_attachment_inside_the_html_version_is_counted(tmp_path):
    mail = message("See the plan.", html="<p>See the plan.</p>")
    mail.get_payload(1).add_attachment(b"%PDF", "application", "pdf", filename="plan.pdf")
    (document,), warning = losses(tmp_path / "a.eml", mail.as_bytes())
    assert document.text == "See the plan.\n" and "attachments: 1 ('plan.pdf'" in warning


def test_a_message_under_two_separators_is_its_own_document(tmp_path):
    separator = "From clerk@example.org Tue Mar 14 09:12:00 2017\n"
    content = f"{separator}{HEADERS}\nRain.\n\n{separator}>{separator}{HEADERS}\nSnow.\n"
    documents = read(tmp_path / "a.mbox", content)
    assert [(d.text, d.stated.text) for d in documents] == [("Rain.\n", DATE), ("Snow.\n", DATE)]


def test_headers_and_cipher_are_never_taken_for_the_text(tmp_path):
    broken = "Subject: The roof of\nthe hall\nContent-Transfer-Encoding: base64\n\nUmFpbi4=\n"
    with pytest.raises(InputError, match=r"a\.eml: the line 'the hall' breaks its headers"):
        read(tmp_path / "a.eml", HEADERS + broken)
    with pytest.raises(InputError, match=r"a\.eml: is encrypted"):
        read(tmp_path / "a.eml", f"{HEADERS}\n-----BEGIN PGP MESSAGE-----\n\nhQEMA5\n")
    # With no blank line above it, a body is still a body.
    assert read(tmp_path / "a.eml", f"{HEADERS}It rained.\n")[0].text == "It rained.\n"


@given(bodies)
def test_a_message_from_the_store_of_apple_mail(tmp_path, body):
    content = message(body, cte="base64").as_bytes()
    stored = b"%-10d\n%s<?xml version='1.0'?>\n<plist/>\n" % (len(content), content)
    (document,) = read(tmp_path / "12.emlx", stored)
    assert (document.text, document.stated.value) == (body, "2017-03-14")


def test_an_outlook_message_is_named_as_one(tmp_path):
    with pytest.raises(InputError, match=r"a\.msg: is an Outlook message.*EML"):
        read(tmp_path / "a.msg", files.OLE_MAGIC + bytes(600))


def test_a_chosen_header_that_a_message_lacks_is_reported(tmp_path):
    path = save(tmp_path / "a.mbox", mailbox([message("One"), message("Two")]))
    with pytest.warns(TemporalFastWarning, match="for want of the header 'Dtae': 2"):
        assert [one.year for one in read(path, date_column="Dtae", dates="optional")] == [None] * 2


@pytest.mark.parametrize(
    "plain", ["This mail needs HTML.", "The hall shut on", "http://a.example/1"]
)
def test_a_stub_does_not_hide_the_body(tmp_path, plain):
    body = "The hall shut on Monday for repairs, and will open again when the roof is sound."
    assert read(tmp_path / "a.eml", message(plain, html=f"<p>{body}").as_bytes())[0].text == body


def test_padded_lines_of_quoted_printable(tmp_path):
    content = f"{HEADERS}Content-Transfer-Encoding: quoted-printable\n\nIn 19= \t\n98."
    assert read(tmp_path / "a.eml", content)[0].text == "In 1998."
