import gzip

import numpy as np
import pytest

from temporal_fast import InputError
from temporal_fast.text import Vocabulary, load_vectors

VECTORS = {"Paris": [1, 2, 3], "unused": [9, 9, 9], "paris": [4, 5, 6], "café": [-0.5, 0, 0.25]}
GLOVE = "".join(f"{word} {' '.join(map(str, row))}\n" for word, row in VECTORS.items()).encode()
VOCABULARY = Vocabulary(["paris", "absent", "Café"])


def binary(vectors, ending=b"\n"):
    rows = (f"{word} ".encode() + np.array(row, "<f4").tobytes() for word, row in vectors.items())
    return f"{len(vectors)} 3\n".encode() + b"".join(row + ending for row in rows)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("glove.txt", GLOVE),
        ("glove.txt", b"\xef\xbb\xbf" + GLOVE.replace(b"\n", b"\r\n") + b"paris hilton 7 7 7\n"),
        ("glove.txt.GZ", gzip.compress(GLOVE, mtime=0)),
        ("word2vec.vec", b"4 3\n" + GLOVE.replace(b"\n", b" \n")),
        ("word2vec.bin", binary(VECTORS)),
        ("word2vec.bin", binary(VECTORS, ending=b"")),
        ("large.bin", binary({f"w{n:060}": [n, 1, 2] for n in range(40_000)} | VECTORS)),
    ],
    ids=range(7),
)
def test_every_layout_gives_the_same_table(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    table, found = load_vectors(tmp_path / name, VOCABULARY)
    assert table.tolist() == [[0, 0, 0], [4, 5, 6], [0, 0, 0], [-0.5, 0, 0.25]]
    assert found.tolist() == [False, True, False, True]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (None, "No such file"),
        (b"", "not a GloVe or word2vec file"),
        (b"Dear sir, I write to you\n", "not a GloVe or word2vec file"),
        (b"a 1 2 3\nparis 1 2\n", "line 2: expected a word and 3 numbers"),
        (b"paris 1 nan 3\n", "'paris' is not finite"),
        (b"a 1 2 3\n", "none of the corpus's words"),
        (binary(VECTORS)[:-5], "truncated or damaged at vector 4 of 4"),
    ],
)
def test_a_bad_file_is_named(tmp_path, data, message):
    path = tmp_path / "vectors"
    if data is not None:
        path.write_bytes(data)
    with pytest.raises(InputError, match=f"vectors: .*{message}"):
        load_vectors(path, VOCABULARY)
