"""Each part of the page shows the numbers that it was given."""

import re

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from temporal_fast import Document
from temporal_fast._io.templates import percent
from temporal_fast.dating import FLAGS, Evidence
from temporal_fast.dating._year_classes import YearClasses
from temporal_fast.report._page.year_sections import member_views
from temporal_fast.status import EventPrediction
from temporal_fast.text import DCT, STATUSES, Event, Link, Time

from .pages import facts, marks, page, sections, shown_text, texts, words


def labelled(text, start, end, status="BEFORE"):
    chances = {name: 0.8 if name == status else 0.1 for name in STATUSES}
    return EventPrediction(start, end, text[start:end], status, chances)


def bars(tree):
    """By tooltip: the class, the middle in percent, and the height."""
    return {
        group[0].text: (
            group[2].get("class"),
            float(group[2].get("x")[:-1]) + float(group[2].get("width")[:-1]) / 2,
            float(group[2].get("height")),
        )
        for group in tree.xpath("//figure//g")
    }


def test_the_verdict_and_the_bars_keep_a_gap_in_the_years():
    tree = page(flags=["too_short"])
    assert texts(tree, "//p[@class='year']") == ["2002"]
    assert facts(tree) == {
        "80% range": "2002–2003",
        "Probability of 2002": "60%",
        "The model’s range": "2001–2007",
    }
    assert texts(tree, "//ul[@class='flags']/li") == [f"{FLAGS['too_short']} too_short"]
    assert list(bars(tree)) == ["2001: 10%", "2002: 60%", "2003: 25%", "2007: 5.0%"]
    kinds, middles, heights = zip(*bars(tree).values(), strict=True)
    assert kinds == ("outside", "inside", "inside", "outside")
    assert middles == pytest.approx(np.array([0.5, 1.5, 2.5, 6.5]) * 100 / 7, abs=0.01)
    assert np.array(heights) / max(heights) == pytest.approx([1 / 6, 1, 5 / 12, 1 / 12], abs=0.001)


def test_bins_are_cut_to_the_range_and_to_the_bounds():
    classes = YearClasses.from_years(range(1790, 1822), 10)
    tree = page(classes=classes, chances=(0.2, 0.6, 0.1, 0.1), bounds=(1807, None))
    assert list(bars(tree)) == ["1807–1809: 47%", "1810–1819: 26%", "1820–1821: 26%"]
    assert facts(tree)["Probability of 1807–1809"] == "47%"
    assert facts(tree)["You said not before"] == "1807"
    assert texts(tree, "//rect[@class='ruled-out']") == ["1790–1806: ruled out by you"]


@pytest.mark.parametrize("years", [[1999], range(2003, 2026), range(1790, 2022), range(5, 2000)])
def test_any_range_has_a_few_ticks(years):
    classes = YearClasses.from_years(years)
    tree = page(classes=classes, chances=np.ones(len(classes)))
    ticks = [int(tick) for tick in texts(tree, "//text[contains(@class, 'tick')]")]
    assert min(len(years), 5) <= len(ticks) <= 12 and set(ticks) <= set(years)


def test_doubt_is_never_rounded_away():
    shares = (0, 1e-9, 0.052, 0.5, 0.9999, 1)
    assert list(map(percent, shares)) == ["0%", "under 0.1%", "5.2%", "50%", "over 99%", "100%"]


def test_words_are_shaded_by_their_attention_after_emoji_and_crlf():
    document = words("🌊🌊 flood\r\n\r\nof 1995 ended")
    tree = page(document, word_attention=np.array([0.05, 0.3, 0.05, 0.5, 0.1]))
    assert marks(tree, "attention") == [("flood", "shade4"), ("1995", "shade8")]
    assert shown_text(tree, "attention") == "🌊🌊 flood\n\nof 1995 ended"


def test_function_words_and_punctuation_never_lead():
    weights = np.array([0.3, 0.02, 0.25, 0.02, 0.2, 0.21])
    tree = page(words("To ash Iceland fell , which"), word_attention=weights)
    assert marks(tree, "attention") == [("Iceland", "shade8")]
    assert texts(tree, "//section[@id='attention']//bdi") == ["Iceland"]
    assert "Function words and punctuation got 71%" in tree.text_content()


def test_even_attention_shades_nothing():
    tree = page(words("ash fell hard"), word_attention=np.full(3, 1 / 3, np.float32))
    assert marks(tree, "attention") == [] and "No content word stands out" in tree.text_content()


def test_statuses_may_be_nested_and_out_of_order():
    text = "The peace talks will end."
    events = [labelled(text, 21, 24, "AFTER"), labelled(text, 10, 15, "OVERLAP")]
    tree = page(Document(text), events=[*events, labelled(text, 4, 20)])
    assert marks(tree, "status") == [
        ("peace ", "before"),
        ("talks", "overlap"),
        (" will", "before"),
        ("end", "after"),
    ]
    assert tree.xpath("//mark/@title")[-1] == "BEFORE 10%, OVERLAP 10%, AFTER 80%"


@given(
    st.text("ab <>&\"'/\r\n\té🌊", min_size=1),
    st.lists(st.tuples(st.integers(0, 20), st.integers(1, 8))),
)
@example("a\r\nb", [(0, 2), (2, 2)])
def test_any_marks_leave_the_text_whole(text, places):
    events = [labelled(text, s, min(s + n, len(text))) for s, n in places if s < len(text)]
    tree = page(Document(f"{text}."), events=events)
    assert shown_text(tree, "status") == re.sub("\r\n?", "\n", f"{text}.")


def test_markup_stays_text_in_every_part():
    def everywhere(word):
        text, end = f"{word} {word}", len(word)
        links = [Link(1, 2, "BEFORE"), Link(1, DCT, "AFTER")]
        layers = {"events": [Event(0, end)], "times": [Time(end + 1, len(text))], "links": links}
        return page(
            words(text, id=word, **layers),
            word_attention=np.array([0.9, 0.1]),
            link_attention=np.ones((2, 2)),
            evidence=[Evidence(0, end, word, 1.0)],
            members={name: dict.fromkeys(range(4), 0.25) for name in ("lexical", word)},
            events=[labelled(text, 0, end)],
        )

    def shape(tree):
        return [(node.tag, sorted(node.attrib)) for node in tree.iter()]

    word = "\"'></title></svg><script>x()</script>&amp;"
    tree = everywhere(word)
    assert shape(tree) == shape(everywhere("plain"))
    assert texts(tree, "//h1") == [word] and texts(tree, "//head/title") == [f"2002: {word}"]
    assert texts(tree, "//section[@id='graph']//bdi") == [word, word]


def test_characters_that_html_cannot_hold_are_replaced():
    tree = page(Document("a\0b\x1bc\ud800", id="caf\udce9\u202e.txt"))
    assert shown_text(tree, "status") == "a\ufffdb\ufffdc\ufffd"
    assert texts(tree, "//h1") == ["caf\\udce9\\u202e.txt"]


def test_terms_for_and_against():
    evidence = [Evidence(4, 12, "ash fell", 2.0), Evidence(0, 3, "The", -0.5)]
    views = {"lexical": dict.fromkeys(range(4), 0.25), "oe-gcn": {0: 0.1, 1: 0.1, 2: 0.1, 3: 0.7}}
    tree = page(words("The ash\nfell"), evidence=evidence, members=views)
    assert texts(tree, "//div[@class='for']//li") == ["ash fell+2.00"]
    assert texts(tree, "//div[@class='against']//li") == ["The−0.50"]
    assert tree.xpath("//div[@class='terms']//i/@style") == ["width:100.0%", "width:25.0%"]
    assert texts(tree, "//tr[1]/td") == ["no preference", ""]
    assert texts(tree, "//tr[2]/th | //tr[2]/td[2]") == ["OE-GCN", "2007"]


def test_a_page_with_nothing_but_a_verdict_says_what_is_missing():
    tree = page(events=[])
    assert sections(tree) == ["verdict", "why", "status", "graph"]
    for sentence in ("No events were found", "no graph", "no word attention", "no lexical member"):
        assert sentence in tree.text_content()


def test_the_graph_turns_links_towards_the_creation_time():
    links = [Link(1, DCT, "BEFORE"), Link(DCT, 2, "AFTER"), Link(2, 3, "IS_INCLUDED")]
    layers = {"events": [Event(0, 4), Event(12, 16)], "times": [Time(5, 11)], "links": links}
    attention = np.array([[0.75, 1.0], [1.0, 0.25], [0.4, 0.6]])
    tree = page(words("rose Monday fell", **layers), link_attention=attention)
    assert texts(tree, "//span[@class='node']") == ["rose ", "Monday ", "fell within “Monday”"]
    assert texts(tree, "//span[@class='spoke']") == ["before 75%", "before 25%"]
    styles = tree.xpath("//span[@class='spoke']/i/@style")
    heavy, light = (float(re.search(r"[\d.]+", style)[0]) for style in styles)
    assert heavy > light
    assert texts(tree, "//path") == ["fell: within “Monday”; attention 40%, and 60% back"]
    assert re.fullmatch(r"M60 60C.* 60 36", tree.xpath("//path/@d")[0])


def chain(count, attends=True):
    """Each event links to the creation time and to the first event. Later ones weigh more."""
    document = words(" ".join(f"e{n:04}" for n in range(count)), times=[])
    document.events = [Event(*span) for span in document.spans]
    document.links = [Link(n + 1, DCT, "AFTER" if n == 7 else "BEFORE") for n in range(count)]
    document.links += [Link(1, n + 1, "BEFORE") for n in range(1, count)]
    attention = np.linspace(0.01, 0.5, len(document.links)).repeat(2).reshape(-1, 2)
    return page(document, link_attention=attention if attends else None)


@pytest.mark.parametrize(
    ("attends", "shown"), [(True, [7, *range(277, 300)]), (False, range(24))], ids=["most", "first"]
)
def test_a_large_graph_has_an_overview_and_the_whole(attends, shown):
    tree = chain(300, attends)
    assert texts(tree, "//section/div[@class='graph']//bdi") == [f"e{n:04}" for n in shown]
    assert len(tree.xpath("//details//li")) == 300 and len(tree.xpath("//details//path")) == 299
    assert ("%" in "".join(texts(tree, "//span[@class='spoke']"))) == attends
    assert max(map(len, texts(tree, "//li"))) < 200, "a hub's row does not list every link"


def test_a_member_that_only_speaks_against_some_years_has_no_favourite():
    years = range(1990, 2010)
    against = {year: 0.01 if year > 2005 else 0.06 - year * 1e-9 for year in years}
    peaked = {year: 0.81 if year == 2001 else 0.01 for year in years}
    views = member_views({"a": against, "b": peaked}, [(year, year) for year in years])
    assert [view.favourite and view.favourite.first for view in views] == [None, 2001]
    assert not views[0].is_flat and not any(bar.is_inside for bar in views[0].bars)
