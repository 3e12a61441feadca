"""Files to documents and back. Nothing here imports torch."""

from ..text._splitting import split_documents
from ..times._stated.masking import mask_dateline, mask_datelines
from ._catalogues.dates import parse_date, parse_year
from ._corpus_file import Corpus, write_corpus
from ._documents.conllu import write_conllu
from ._documents.timeml_writer import write_timeml
from ._iterables import as_documents
from ._read import INPUT_FORMATS, DocumentStream, load_documents, read_documents
from ._results import RESULT_FORMATS, ResultWriter

__all__ = [
    "INPUT_FORMATS",
    "RESULT_FORMATS",
    "Corpus",
    "DocumentStream",
    "ResultWriter",
    "as_documents",
    "load_documents",
    "mask_dateline",
    "mask_datelines",
    "parse_date",
    "parse_year",
    "read_documents",
    "split_documents",
    "write_conllu",
    "write_corpus",
    "write_timeml",
]
