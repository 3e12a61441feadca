"""Files to documents and back. Nothing here imports torch."""

from ._conllu import write_conllu
from ._corpus import Corpus, write_corpus
from ._dates import parse_year
from ._iterables import as_documents
from ._mask import mask_dateline, mask_datelines
from ._read import INPUT_FORMATS, load_documents, read_documents
from ._results import RESULT_FORMATS, ResultWriter
from ._results import format_table as format_table
from ._results import terminal_safe as terminal_safe
from ._split import split_documents
from ._timeml_writer import write_timeml

# Names imported above but not listed here are for the other subpackages only.
__all__ = [
    "INPUT_FORMATS",
    "RESULT_FORMATS",
    "Corpus",
    "ResultWriter",
    "as_documents",
    "load_documents",
    "mask_dateline",
    "mask_datelines",
    "parse_year",
    "read_documents",
    "split_documents",
    "write_conllu",
    "write_corpus",
    "write_timeml",
]
