import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from temporal_fast import InputError

from ..helpers import losses, plain_words, read


@given(
    st.lists(plain_words, min_size=1, max_size=5), st.sampled_from(["utf-8", "utf-16", "cp1252"])
)
def test_html_gives_the_article_alone(tmp_path, words, encoding):
    first = f"The harbour wall fell in the night, said {' '.join(words)}, and nobody was hurt. " * 3
    second = "Boats & nets <b> were lost, and the council will meet to count the cost. " * 3
    page = (
        '<!DOCTYPE html><html><head><meta name="date" content="2011-05-06">'
        '<link rel="canonical" href="/2011/wall"><script>var year = 2011</script></head><body>'
        f'<nav><a href="/">Home</a></nav><article><p>{first}</p>'
        f"<p>{second.replace('&', '&amp;').replace('<', '&lt;')}</p></article>"
        "<footer>Copyright 2011</footer></body></html>"
    )
    (document,) = read(tmp_path / "a.HTM", page.encode(encoding))
    assert document.text == f"{first.strip()}\n\n{second.strip()}"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("<div>The wall\r\n  fell.</div><div>It rained.</div>", "The wall fell.\n\nIt rained."),
        ("<pre>The wall\r\nfell.\r\n\r\nIt rained.\r\n</pre>", "The wall\nfell.\n\nIt rained."),
        ("<p>The wall<BR>\nfell.<br> <br/>It rained.</p>", "The wall\nfell.\n\nIt rained."),
        ("<p><br>The wall fell.<br></p><p>It rained.</p>", "The wall fell.\n\nIt rained."),
    ],
)
def test_a_wrapped_line_in_html_does_not_end_a_paragraph(tmp_path, body, expected):
    page = f"<html><body>{body * 12}</body></html>"
    assert read(tmp_path / "a.html", page)[0].text.startswith(f"{expected}\n\n")


@pytest.mark.parametrize("saved_as", ["iso-8859-2", "utf-8"])
def test_a_page_may_declare_its_encoding(tmp_path, saved_as):
    page = '<html><head><meta charset="ISO-8859-2"></head><body><p>Wałęsa spoke.</p></body></html>'
    assert read(tmp_path / "a.html", page.encode(saved_as))[0].text == "Wałęsa spoke."


def test_html_fragments_and_empty_pages(tmp_path):
    assert (
        read(tmp_path / "a.html", "<nav>May 2011</nav><p>The wall fell.</p>")[0].text
        == "The wall fell."
    )
    with pytest.raises(InputError, match="no article text"):
        read(tmp_path / "a.html", "<html><body></body></html>")


def test_html_nested_too_deeply_is_not_cut_silently(tmp_path):
    page = f"<html><body><p>The wall fell.</p>{'<div>' * 3000}<p>Nobody was hurt.</p></body></html>"
    with pytest.raises(InputError, match="nested deeper"):
        read(tmp_path / "a.html", page)


INLINE = [
    *("a", "abbr", "acronym", "b", "bdi", "bdo", "big", "blink", "button", "cite", "code", "data"),
    *("dfn", "em", "font", "i", "ins", "kbd", "label", "mark", "marquee", "meter", "nobr", "q"),
    *("output", "ruby", "s", "samp", "small", "span", "strike", "strong", "sub", "sup", "time"),
    *("tt", "u", "var", "relative-time", "st1:date"),
    *('span class="timestamp"', 'span class="post-meta byline"', 'time datetime="2001-02-03"'),
]
FILLER = "<p>The harbour master said that the wall had stood for a long time before it fell.</p>"


def page(body, head=""):
    return f"<html><head>{head}</head><body><article>{body}</article></body></html>"


@pytest.mark.parametrize(
    "block",
    [
        *("<p>{}</p>", "<div>{}</div>", "<ul><li>{}</li></ul>", "<blockquote>{}</blockquote>"),
        *("<table><tr><td>{}</td></tr></table>", "<h2>{}</h2>"),
    ],
)
def test_every_word_is_kept_with_a_date_in_any_inline_element(tmp_path, block):
    sentence = "The quay was shut on {}, and the boats of the town had nowhere to land.".format
    dates = [f"{number % 28 + 1} March {1950 + number}" for number in range(len(INLINE))]
    marked = [f"<{tag}>{date}</{tag.split()[0]}>" for tag, date in zip(INLINE, dates, strict=True)]
    body = FILLER + "".join(block.format(sentence(date)) for date in marked) + "<p>It ends.</p>"
    (document,) = read(tmp_path / "a.html", page(body))
    assert document.text.split("\n\n")[1:-1] == list(map(sentence, dates))
    assert document.stated is None


@given(
    st.lists(st.tuples(plain_words, st.sampled_from(INLINE), st.sampled_from(INLINE)), max_size=6)
)
def test_nested_inline_elements_change_no_text(tmp_path, pieces):
    marked = "".join(f" <{a}><{b}>{w}</{b.split()[0]}></{a.split()[0]}>" for w, a, b in pieces)
    sentence = "The council of the town met in the hall and spoke at length of{}, as it often does."
    (document,) = read(tmp_path / "a.html", page(f"{FILLER}<p>{sentence.format(marked)}</p>"))
    assert document.text.endswith(sentence.format("".join(f" {word}" for word, _, _ in pieces)))


def test_lists_and_tables_bring_no_markup(tmp_path):
    body = (
        "<ol><li>Mend the wall<ul><li>by June</li></ul></li><li>- Count the cost</li></ol>"
        "<table><tr><th>Year</th><th>Boats</th></tr><tr><td>1998</td><td>a|b</td></tr></table>"
    )
    (document,) = read(tmp_path / "a.html", page(FILLER * 4 + body + "<p>That is the plan.</p>"))
    assert document.text.split("\n\n")[-8:] == [
        *("Mend the wall", "by June", "- Count the cost", "Year", "Boats", "1998", "a|b"),
        "That is the plan.",
    ]


@pytest.mark.parametrize(
    "line", ["<font size=2>{}<br>", "<p><b><span class=x>{}", "<a name=x><i>{}<p>"]
)
def test_tags_that_are_never_closed(tmp_path, line):
    entries = [f"On day {number} the ship sailed on." for number in range(400)]
    (document,) = read(tmp_path / "a.html", "<html><body>" + "\n".join(map(line.format, entries)))
    assert list(filter(None, document.text.split("\n"))) == entries


def test_text_after_the_end_of_the_page_and_control_codes(tmp_path):
    content = "<html><body><p>The wall&#12;fell.</p></body></html><p>It\x0brained.</p>"
    assert read(tmp_path / "a.html", content)[0].text.split() == [
        "The",
        "wall",
        "fell.",
        "It",
        "rained.",
    ]


def json_ld(content):
    return f'<script type="application/ld+json">{json.dumps(content)}</script>'


@pytest.mark.parametrize(
    ("head", "body", "value"),
    [
        (
            '<meta property="article:published_time" content="2021-03-14T23:30:00-05:00">',
            "",
            "2021-03-14",
        ),
        ('<meta name="DC.Date" content="1994">', "", "1994"),
        (
            '<meta name="date" content="soon"><meta name="citation_date" content="1994/05">',
            "",
            "1994-05",
        ),
        (
            json_ld({"@graph": [{"@type": "NewsArticle", "datePublished": "2021-03-14"}]}),
            "",
            "2021-03-14",
        ),
        (
            "",
            '<header><h1>Wall</h1>By staff, <time datetime="2021-03-14">Sunday</time></header>',
            "2021-03-14",
        ),
        ("", '<span itemprop="datePublished">March 14, 2021</span>', "2021-03-14"),
        ('<meta property="article:modified_time" content="2021-03-14">', "", None),
        ('<link rel="canonical" href="/2021/03/14/wall"><title>14 March 2021</title>', "", None),
        (json_ld({"@type": "Review", "itemReviewed": {"datePublished": "1851"}}), "", None),
        (json_ld({"@type": "Book", "datePublished": "1851"}), "", None),
        ("", '<p>It fell on <time datetime="2021-03-14">14 March 2021</time>.</p>', None),
        ("", '<header><h1>The storm of <time datetime="1987">1987</time></h1></header>', None),
        ("", '<div class="comment"><time pubdate datetime="2021-03-14">Sunday</time></div>', None),
        ("", "<time pubdate>2021-03-14</time><time pubdate>2020-01-02</time>", None),
    ],
    ids=range(14),
)
def test_only_a_date_that_the_page_states_for_itself(tmp_path, head, body, value):
    (document,) = read(tmp_path / "a.html", page(body + FILLER, head))
    assert (document.stated and document.stated[:2]) == (value and (value, "page metadata"))
    assert document.year is None


@pytest.mark.parametrize(
    "body",
    [
        "<article>{0}<footer>Posted on {1}</footer></article>",
        "<div class='story byline'>By the clerk, {1}</div><div>{0}</div>",
    ],
)
def test_the_time_of_a_byline_is_stated(tmp_path, recwarn, body):
    time = "<time datetime='2016-03-14'>14 March</time>"
    (document,) = read(tmp_path / "a.html", f"<html><body>{body.format(FILLER * 4, time)}")
    assert document.stated.value == "2016-03-14" and not recwarn


def test_a_time_that_is_left_out_is_reported(tmp_path):
    body = f"{FILLER * 4}<footer>Updated <time>2 May 2019</time></footer>"
    (document,), warning = losses(tmp_path / "a.html", page(body))
    assert "2019" not in document.text and document.stated is None
    assert warning.endswith("<time> elements beside the article: 1 ('2 May 2019')")


@pytest.mark.parametrize("block", ["<section>{}</section>", "<table><tr><td>{}</table>"])
def test_a_link_in_a_sentence_is_kept_whatever_its_class(tmp_path, block):
    body = block.format("The wall fell on <a class=date href=x>2 May 1999</a> in the night.")
    (document,) = read(tmp_path / "a.html", page(FILLER * 4 + body))
    assert "fell on 2 May 1999 in the night" in document.text


@given(
    st.sampled_from(["{}", "<article>{}</article>", "<div>{}</div>", "<table><td>{}</table>"]),
    st.lists(
        st.sampled_from(
            [
                *("<p>{}</p>", "<div>{}</div>", "<section>{}</section>", "<center>{}</center>"),
                *("<div>{}<hr></div>", "<section><h2>News</h2>{}</section>", "<ul><li>{}</ul>"),
                *("<dl><dd>{}</dd></dl>", "<figure><blockquote>{}</blockquote></figure>"),
            ]
        ),
        min_size=6,
        max_size=12,
    ),
)
def test_prose_is_kept_in_any_block_without_the_page_round_it(tmp_path, outer, blocks):
    sentences = [
        f"On day {number} the harbour master said that the wall would stand for a long time."
        for number in range(len(blocks))
    ]
    body = outer.format("".join(map(str.format, blocks, sentences)))
    around = "<nav><a href=/>Home</a></nav>{}<footer>This site was built in 2024.</footer>"
    (document,) = read(tmp_path / "a.html", f"<html><body>{around.format(body)}")
    assert [line for line in document.text.split("\n\n") if line != "News"] == sentences


def test_a_short_page_keeps_its_paragraphs(tmp_path):
    sentence = "The council closed the old bridge on Monday, and will reopen it next year."
    page = (
        "<html><body><nav>Home</nav><article><h1>Bridge</h1><p class=date>3 May 2011</p>"
        f"<div class=byline>By the clerk</div><p>{sentence}</p><ul><li>Deck<li>Piers</ul>"
        "<address>Town hall</address></article></body></html>"
    )
    (document,) = read(tmp_path / "a.html", page)
    assert document.text.split("\n\n") == [
        *("Bridge", "3 May 2011", "By the clerk", sentence, "Deck", "Piers", "Town hall")
    ]


def prose(first, count, size=1):
    return [
        " ".join([f"In week {number} the crew raised another course of stone on the mole."] * size)
        for number in range(first, first + count)
    ]


def tagged(paragraphs):
    return "".join(f"<p>{paragraph}</p>" for paragraph in paragraphs)


@pytest.mark.parametrize(
    "layout",
    [
        "<main><h1>{}</h1><div class=text>{}</div><div class=ad>Buy</div><div>{}</div>{}</main>",
        "<header><h1>{}</h1></header><div class=teaser>{}</div><div id=content>{}{}</div>",
        "<h1>{}</h1><article>{}</article><aside>Buy</aside><article>{}</article><div>{}</div>",
        "<h2>{}</h2><div><section class=navy>{}</section>{}<section id=social-life>{}</div>",
        "<table><tr><td><b>{}</b><tr><td>{}<tr><td><a href=/>Buy</a><td>{}<tr><td>{}</table>",
        "<form><h1>{}</h1><div class='has-sidebar comments-open'>{}{}</div>{}</form>",
    ],
    ids=range(6),
)
def test_an_article_in_several_blocks_is_whole(tmp_path, layout):
    blocks = prose(0, 1), prose(1, 8, size=4), prose(9, 1, size=4)
    comments = f"<div id=comments>{tagged(prose(90, 30))}</div><footer>© 2024 The Post</footer>"
    body = f"<nav><a href=/>Home</a></nav>{layout.format('The mole', *map(tagged, blocks))}"
    (document,) = read(tmp_path / "a.html", f"<html><body>{body}{comments}")
    assert document.text.split("\n\n") == ["The mole", *blocks[0], *blocks[1], *blocks[2]]


def test_the_short_lines_beside_the_prose_are_kept(tmp_path):
    body = f"<div>Leith, 2 May 1911</div><div>{FILLER * 2}</div><div>Yours truly</div><p>© 2024</p>"
    lines = read(tmp_path / "a.html", body)[0].text.split("\n\n")
    assert (lines[0], len(lines), lines[-1]) == ("Leith, 2 May 1911", 4, "Yours truly")


@pytest.mark.parametrize(
    ("markup", "shown"),
    [
        ("1877<sup>3</sup>", "1877 [3]"),
        ("1877<sup><a href=#n>12</a></sup>", "1877 [12]"),
        ("1877<span style='vertical-align: super'>a</span>", "1877 [a]"),
        ("the 4<sup>th</sup> of May", "the 4th of May"),
        ("<del>1876</del><ins>1877</ins>", "1877"),
        ("<s>1876</s><b>1877</b>", "1876 1877"),
        ("<i hidden>1876</i><i style='DISPLAY:none'>1878</i>1877", "1877"),
        ("Sep&shy;tember", "September"),
    ],
)
def test_notes_and_corrections_join_no_year(tmp_path, markup, shown):
    (document,) = read(tmp_path / "a.html", f"<p>Built in {markup}, they say.</p>")
    assert document.text == f"Built in {shown}, they say."
