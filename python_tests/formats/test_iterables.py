import datetime
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given

from temporal_fast import InputError
from temporal_fast.formats import as_documents
from temporal_fast.text import Document

from .helpers import stated_dates


@pytest.mark.parametrize(
    "column",
    [
        ["a", None, Document("c")],
        np.array(["a", np.nan, "c"], dtype=object),
        pd.Series(["a", None, "c"], index=[7, 3, 5]),
        pd.Series(["a", pd.NA, "c"], dtype="string"),
        pd.DataFrame({"Text": ["a", None, "c"]}),
        {"text": ["a", None, "c"]},
        [Document("a"), Document(np.nan), Document("c")],
        (text for text in ("a", "", "c")),
    ],
)
def test_python_iterables_keep_their_rows(column):
    documents = as_documents(column, [2008.0, None, datetime.date(1999, 1, 2)])
    assert [(d.text, d.year) for d in documents] == [("a", 2008), ("", None), ("c", 1999)]


def test_faults_in_python_iterables():
    with pytest.raises(InputError, match="item 1: expected a text, found the int"):
        list(as_documents(["a", 5]))
    with pytest.raises(InputError, match="item 0: its text is bytes"):
        list(as_documents([Document(b"a")]))
    with pytest.raises(InputError, match="iterable of texts, not NoneType"):
        list(as_documents(None))
    with pytest.raises(InputError, match="only 1 years"):
        list(as_documents(["a", "b"], [2001]))


@given(stated_dates)
def test_a_stated_date_survives_a_data_frame(stated):
    document = Document("Rain", id="a", stated=stated)
    for cell in (stated, stated._asdict(), json.dumps(stated._asdict())):
        frame = pd.DataFrame([{**vars(document), "stated": cell}, vars(Document("Snow", id="b"))])
        assert list(as_documents(frame)) == [document, Document("Snow", id="b")]
    assert next(as_documents([{"text": "Rain", "stated": "by the clerk"}])).stated is None
