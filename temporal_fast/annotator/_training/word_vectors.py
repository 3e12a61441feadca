"""Word vectors from the counts of each word's neighbours in unlabelled text."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from ...text import Vocabulary
from .._network.features import form_of
from .._network.recurrent import VECTOR_SCALE

_NEIGHBOURS = (-2, -1, 1, 2)
_CONTEXT_WORDS = 4000


def choose_vocabulary(
    labelled: Sequence[list[str]], unlabelled: Iterable[list[str]], learned: int, size: int
) -> Vocabulary:
    """The `learned` commonest forms of the labelled texts, then the commonest of all texts."""
    first = Vocabulary.build((map(form_of, words) for words in labelled), 3, learned)
    texts = chain(labelled, labelled, unlabelled)
    rest = Vocabulary.build((map(form_of, words) for words in texts), 4, size)
    return Vocabulary(list(dict.fromkeys(chain(first, rest)))[:size])


def count_vectors(
    texts: Sequence[list[str]], vocabulary: Vocabulary, width: int, seed: int
) -> np.ndarray:
    """int8 `[len(vocabulary), width]`: a truncated SVD of positive pointwise mutual information.

    Contexts are a neighbour and its position, which groups words by syntax more than by topic. The
    last column says how often the word is capitalised.
    """
    from scipy import sparse
    from sklearn.utils.extmath import randomized_svd

    size = len(vocabulary)
    ids = np.concatenate([vocabulary.encode(map(form_of, words)) for words in texts])
    frequency = np.bincount(ids, minlength=size)
    context = np.argsort(np.argsort(-frequency, kind="stable")).clip(max=_CONTEXT_WORDS)
    ones, shape = np.ones(len(ids), np.float32), (size, _CONTEXT_WORDS + 1)
    blocks = [
        sparse.csr_array((ones, (ids, context[np.roll(ids, -shift)])), shape=shape)
        for shift in _NEIGHBOURS
    ]
    counts = sparse.hstack(blocks).tocoo()
    context_share = counts.sum(axis=0) ** 0.9
    expected = counts.sum(axis=1)[counts.row] * (context_share / context_share.sum())[counts.col]
    # Damping by the count trusts a pair that was seen once less than its ratio suggests.
    counts.data = np.log(counts.data / expected).clip(min=0) * counts.data / (counts.data + 1)
    matrix = counts.tocsr()
    norms = np.sqrt(matrix.multiply(matrix).sum(axis=1)).clip(min=1e-6)
    matrix = sparse.csr_matrix(matrix.multiply(1 / norms[:, None]), dtype=np.float32)
    left, singular, _ = randomized_svd(matrix, min(width - 1, size), random_state=seed)

    vectors = np.zeros((size, width))
    vectors[:, : len(singular)] = left * np.sqrt(singular)
    vectors -= vectors.mean(axis=0)
    vectors *= np.sqrt(width) / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-6)
    capitalised = np.zeros(size)
    for word, times in Counter(chain.from_iterable(texts)).items():
        capitalised[vocabulary[form_of(word)]] += times * word[:1].isupper()
    vectors[:, -1] = 3 * (2 * capitalised - frequency) / (frequency + 1)
    vectors[Vocabulary.UNKNOWN] = 0
    return (vectors * VECTOR_SCALE).round().clip(-127, 127).astype(np.int8)
