import pytest
from hypothesis import given
from hypothesis import strategies as st

from temporal_fast import InputError

from ..helpers import days, plain_words, read
from .test_mail import message


@given(st.lists(plain_words, min_size=1), days, st.sampled_from(["quoted-printable", "base64"]))
def test_a_page_in_one_file_reads_as_the_page(tmp_path, words, day, coding):
    sentence = f"The harbour wall fell in the night, said {' '.join(words)}."
    page = (
        f'<html><head><meta name="date" content="{day}"></head>'
        f"<body><nav>Home</nav><p>{sentence}</p><footer>© 2017</footer></body></html>"
    )
    saved = message(page, subtype="html", cte=coding)
    saved.add_related(b"\x89PNG", "image", "png")
    saved.set_boundary("part")
    (document,) = read(tmp_path / "a.mhtml", saved.as_bytes())
    assert (document.text, document.stated[:2]) == (sentence, (str(day), "page metadata"))


def test_the_day_of_saving_is_not_stated(tmp_path):
    saved = message("<p>The harbour wall fell in the night.</p>", subtype="html")
    assert read(tmp_path / "a.mht", saved.as_bytes())[0].stated is None


def test_a_file_with_no_page(tmp_path):
    with pytest.raises(InputError, match=r"a\.mht: .*holds no page"):
        read(tmp_path / "a.mht", "Rain.")
