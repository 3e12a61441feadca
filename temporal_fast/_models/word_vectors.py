"""Pretrained word vectors, from a file or from a Hugging Face model."""

import os

import numpy as np

from ..text import Vocabulary, load_vectors
from .encoder import input_embeddings
from .location import is_hub_id


def names_a_model(source: str) -> bool:
    """Whether this is a model's folder or Hub id, and not a file of vectors."""
    return os.path.isdir(source) or is_hub_id(source)


def pretrained_vectors(source: str, vocabulary: Vocabulary) -> tuple[np.ndarray, np.ndarray]:
    """As `text.load_vectors`. A model has a vector for every word, made of its pieces."""
    if not names_a_model(source):
        return load_vectors(source, vocabulary)
    vectors = input_embeddings(source, vocabulary.words)
    return np.pad(vectors, ((1, 0), (0, 0))), np.arange(len(vocabulary)) > 0
