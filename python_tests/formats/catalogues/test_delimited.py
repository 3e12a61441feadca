import csv
import io

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from temporal_fast import InputError, TemporalFastWarning
from temporal_fast.formats import read_documents
from temporal_fast.text import Document

from ..helpers import facts, losses, read, rows, save


@given(
    rows,
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.permutations(["id", "date", "text"]),
    st.sampled_from(["", "sep=;\r\n", "Letters, 1900, by year\r\n\r\n", "Our letters{0}{0}\r\n"]),
    st.sampled_from([str, str.upper, str.title]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_csv_as_people_save_it(tmp_path, rows, delimiter, encoding, order, title, case, quoting):
    # Such a cell can look like rows of a TSV without quoting, which is tested below.
    assume(delimiter != "\t" or not any({"\t", "\n"} <= set(row["text"]) for row in rows))
    out = io.StringIO(newline="")
    out.write(title.format(delimiter))
    writer = csv.writer(out, delimiter=delimiter, quoting=quoting)
    writer.writerow(map(case, order))
    for row in rows:
        writer.writerows([[row[name] for name in order], ["", "", ""], []])
    assert facts(read(tmp_path / "a.CSV", out.getvalue().encode(encoding))) == rows


def test_ids_are_file_and_line_and_cells_may_be_large(tmp_path):
    large = "word\n" * 40_000
    documents = read(tmp_path / "a.csv", f'Title\n\ntext,n\n"{large}",1\nlast,2\n')
    assert [(d.id, d.text) for d in documents] == [
        (f"{tmp_path}/a.csv:4", large),
        (f"{tmp_path}/a.csv:40005", "last"),
    ]


def test_a_row_of_data_is_not_taken_for_the_header(tmp_path):
    with pytest.raises(InputError, match=r"a\.csv:1: .*'kind', 'story'"):
        read(tmp_path / "a.csv", "kind,story\narticle,It rained.\nletter,It snowed.\n")
    assert len(read(tmp_path / "a.csv", "text\nA note\nAn essay, article, or review\n")) == 2


@pytest.mark.parametrize(
    "opening",
    [
        "Transcript\nid;date;text\n",
        "Contents;;\n;;\nid;date;text\n",
        "Letters, full text\nid;date;text\n",
        "File;letters.xlsx\nExported;today\n\nid;date;text\n",
        'id;"Date\nwritten";"Full\ntext"\n',
    ],
)
def test_titles_that_name_a_column_and_headers_that_wrap(tmp_path, opening):
    (document,) = read(tmp_path / "a.csv", f"{opening}7;1999;It rained.\n")
    assert document == Document("It rained.", id="7", year=1999)


def test_a_title_is_not_taken_for_the_only_column(tmp_path):
    with pytest.raises(InputError, match=r"a\.csv:2: .*unclear.*'ref', 'story'"):
        read(tmp_path / "a.csv", "Transcript\nref;story\n7;It rained.\n")


def test_a_table_is_recognised_without_its_suffix(tmp_path):
    content = "Our letters\t\t\r\nID\tDate\tBody\r\n7\t1999\tIt rained.\r\n"
    path = save(tmp_path / "a.txt", content.encode("utf-16"))
    assert read(path) == [Document("It rained.", id="7", year=1999)]
    assert read(path, format="text")[0].text == content
    for prose in ("Article\tPage\nOn rain\t3\n", "Text, date\nand place, too\n", "id,text\nOh.\n"):
        assert read(path, prose)[0].text == prose


def test_open_quotes_do_not_have_the_file_read_again_for_each_row(tmp_path):
    path = save(tmp_path / "a.csv", "id,text\n" + f'1","{"word " * 200}\n' * 1000)
    documents = read_documents(path, on_error="skip")
    with pytest.warns(TemporalFastWarning) as caught:
        assert not list(documents)
    assert documents.skipped < 30 and "row after row" in str(caught[-1].message)


def test_a_quoted_cell_of_a_tsv_may_have_indented_lines(tmp_path):
    assert read(tmp_path / "a.tsv", 'id\ttext\n1\t"Sir,\n\tNo."\n')[0].text == "Sir,\n\tNo."


@pytest.mark.parametrize("last", ["Plain", 'A nail of 6"'])
def test_tsv_without_quoting(tmp_path, last):
    lines = ['"Go," she said.', '"Never closed', "Plain", last]
    content = "id\ttext\n" + "".join(f"{n}\t{line}\n" for n, line in enumerate(lines))
    assert [d.text for d in read(tmp_path / "a.tsv", content)] == lines


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("id,text,year\n1,Rain.,1999\n2,At dawn, it fell.,\n", 3),
        ("id,text,year\n2,At dawn, it fell.,\n1,Rain.,1999\n", 2),
        ("id;text;year;\n2;Dawn; rain.;;\n", 2),
    ],
)
def test_a_cell_too_many_is_an_error_even_if_the_last_is_empty(tmp_path, content, line):
    with pytest.raises(InputError, match=rf"a\.csv:{line}: has . cells where the header has 3"):
        read(tmp_path / "a.csv", content, dates="ignore")


@pytest.mark.parametrize("header", ["id,text", "id,text,"])
def test_every_row_may_end_in_a_delimiter(tmp_path, header):
    assert [d.text for d in read(tmp_path / "a.csv", f"{header}\n1,a,\n2,b,\n")] == ["a", "b"]


def test_an_open_quote_does_not_swallow_short_rows(tmp_path):
    content = 'id\ttext\tbox\n1\t"Go on\tA\n2\tRain\n\n3\tA nail of 6"\tB\n'
    documents, message = losses(tmp_path / "a.tsv", content)
    assert [d.text for d in documents] == ['"Go on', "Rain", 'A nail of 6"']
    assert "short rows: 1 (line 3)" in message
    with pytest.raises(InputError, match=r"a\.tsv:2: a quote"):
        read(tmp_path / "a.tsv", content.replace("\tA\n", "\n"))


def test_a_quoted_cell_of_two_lines_before_another_column(tmp_path):
    (document,) = read(tmp_path / "a.tsv", 'id\ttext\tbox\n1\t"Sir,\nNo."\tA\n')
    assert document.text == "Sir,\nNo."


def test_titles_and_repeated_headers_are_reported(tmp_path):
    documents, message = losses(tmp_path / "a.csv", "Letters\n,\nid,text\n1,a\nid,text\n2,b\n")
    assert [d.id for d in documents] == ["1", "2"]
    assert message == (
        f"{tmp_path}/a.csv: left out lines above the header: 1 (line 1);"
        " rows that repeat the header: 1 (line 5)"
    )


@pytest.mark.parametrize(
    "broken",
    [
        '2,"She cried "stop" at once.\nAt last, it did.\nSo, we left."',
        '2,"Never closed.\nAt last, it did.',
        '2,"A nail of 6" long"',
    ],
)
@pytest.mark.parametrize("following", ["3,Snow.", '3,"Snow."'])
def test_a_stray_quote_costs_one_row_and_invents_none(tmp_path, broken, following):
    path = save(tmp_path / "a.csv", f"id,text\n1,Rain.\n{broken}\n{following}\n")
    documents = read_documents(path, on_error="skip")
    with pytest.warns(TemporalFastWarning, match=r"a\.csv:3: a quote is stray"):
        assert [(d.id, d.text) for d in documents] == [("1", "Rain."), ("3", "Snow.")]
    assert documents.skipped == 1
