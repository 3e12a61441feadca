import io
import re

from temporal_fast.formats import write_timeml
from temporal_fast.text import Document, StatedDate, Time

TEXT = "It shut yesterday for two days, as it does every week."
TIMES = [Time(8, 17), Time(22, 30), Time(43, 53)]


def timexes(document, **keywords):
    stream = io.StringIO()
    write_timeml(document, stream, **keywords)
    return re.findall(r'type="(\w+)" value="([^"]*)"', stream.getvalue())


def test_times_are_resolved_against_the_stated_date():
    document = Document(TEXT, times=TIMES, stated=StatedDate("2013-03-20", "mail header", ""))
    assert timexes(document) == [
        *(("DATE", "2013-03-20"), ("DATE", "2013-03-19")),
        *(("DURATION", "P2D"), ("SET", "P1W")),
    ]
    assert timexes(document, written="2020-03-01")[1] == ("DATE", "2020-02-29")


def test_a_year_does_not_resolve_yesterday():
    written, yesterday = timexes(Document(TEXT, times=TIMES, year=2013))[:2]
    assert (written, yesterday) == (("DATE", "2013"), ("DATE", "XXXX-XX-XX"))


def test_values_that_the_document_has_are_kept():
    times = [Time(8, 17, "1999-01-01TMO"), Time(22, 30, "PT48H")]
    assert timexes(Document(TEXT, times=times))[1:] == [
        ("TIME", "1999-01-01TMO"),
        ("DURATION", "PT48H"),
    ]
