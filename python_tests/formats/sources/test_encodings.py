import pytest
from hypothesis import given
from hypothesis import strategies as st

from temporal_fast import InputError, TemporalFastWarning

from ..helpers import read

WESTERN_WORDS = ["café’s", "“café”", "CAFÉ’S", "señor", "Straße", "£5", "€20", "–", "née…", "20°C"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le", "utf-16-be"])
def test_encodings_without_a_mark(tmp_path, encoding):
    text = "Plain at first.\r\n" * 2000 + "The café’s “best”\xa0– €5"
    assert read(tmp_path / "a.txt", text.encode(encoding))[0].text == text


@pytest.mark.parametrize(
    ("name", "template"),
    [("a.txt", "{}"), ("a.csv", "id,text\n1,{}"), ("a.json", '[{{"text": "{}"}}]')],
)
def test_legacy_bytes(tmp_path, name, template):
    text = "THE CAFÉ’S “café…” sign née"  # Two runs of its Windows-1252 bytes are valid UTF-8.
    assert read(tmp_path / name, template.format(text).encode("cp1252"))[0].text == text
    for encoding in ("utf-8", "utf-8-sig"):
        stray = template.format("Wałęsa’s caf?").encode(encoding).replace(b"?", b"\xe9")
        assert read(tmp_path / name, stray)[0].text == "Wałęsa’s café"


@pytest.mark.parametrize(
    ("name", "template"),
    [("a.txt", "{}"), ("a.csv", "id,text\n1,{}\n"), ("a.jsonl", '{{"text": "{}"}}\n')],
)
@pytest.mark.parametrize("stray", ["\0", "\x1a"])
@pytest.mark.parametrize("place", [0, 1, 23])
def test_a_stray_nul_is_a_space_and_moves_no_offset(tmp_path, name, template, stray, place):
    start, end = "The wall fell at night."[:place], "The wall fell at night."[place:]
    (document,) = read(tmp_path / name, template.format(f"{start}{stray}{end}"))
    assert document.text == f"{start} {end}"


def test_an_escaped_nul_is_a_space_too(tmp_path):
    assert read(tmp_path / "a.json", '{"text": "It\\u0000fell"}')[0].text == "It fell"


def test_a_mark_outranks_a_named_encoding(tmp_path):
    assert read(tmp_path / "a.txt", "Café".encode("utf-16"), encoding="koi8-r")[0].text == "Café"
    with pytest.raises(InputError, match=r"a\.txt.* is not valid"):
        read(tmp_path / "a.txt", "Cafe", encoding="utf-16")


def test_a_named_encoding_is_obeyed(tmp_path):
    assert (
        read(tmp_path / "a.txt", "Привет".encode("koi8-r"), encoding="koi8-r")[0].text == "Привет"
    )
    with pytest.raises(InputError, match=r"a\.txt:1: is not valid utf-8"):
        read(tmp_path / "a.txt", encoding="utf-8")
    with pytest.raises(InputError, match="unknown encoding"):
        read(tmp_path / "a.txt", encoding="runes")


@pytest.mark.parametrize("padding", range(8186, 8192))
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_character_at_the_edge_of_the_sample(tmp_path, encoding, padding):
    text = "é " + "a" * (padding - 2) + "’s café"
    assert read(tmp_path / "a.txt", text.encode(encoding))[0].text == text


@given(
    st.lists(st.sampled_from(WESTERN_WORDS), min_size=1, max_size=20).map(" of the ".join),
    st.sampled_from(["cp1252", "utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32-le"]),
)
def test_western_text_in_any_usual_encoding(tmp_path, text, encoding):
    text = f"It’s so. {text} and so on."
    assert read(tmp_path / "a.txt", text.encode(encoding))[0].text == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Стена упала ночью, и никто не пострадал.", "cp1251"),
        ("壁は夜のうちに倒れましたが、けが人はいませんでした。", "shift_jis"),
        ("Mr Kaczyński left Łódź for Świdnica on Friday.", "cp1250"),
        ("The maître d’ said “never” – and the café shut.", "mac-roman"),
    ],
)
def test_other_encodings_give_their_own_letters(tmp_path, text, encoding):
    assert read(tmp_path / "a.txt", text.encode(encoding))[0].text == text


def test_the_rows_before_bytes_that_break_a_named_encoding_are_kept(tmp_path):
    content = '{"text": "née"}\n'.encode() * 2 + b'{"text": "n\xe9e"}\n'
    with pytest.warns(TemporalFastWarning, match=r"a\.jsonl:3: is not valid utf-8"):
        documents = read(tmp_path / "a.jsonl", content, encoding="utf-8", on_error="skip")
    assert [d.text for d in documents] == ["née"] * 2
