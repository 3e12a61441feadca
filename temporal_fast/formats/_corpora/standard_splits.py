"""The standard splits that corpora come with."""

from .._sources.files import File

SPLIT_NAMES = {"train": "train", "dev": "valid", "valid": "valid", "test": "test"}


def listed_split(file: File, name: str) -> str | None:
    """The split of a story or topic, from a `split.tsv` nearby or else from the file's folder."""
    if table := file.beside("split.tsv") or file.beside("../split.tsv"):
        for row in map(str.split, table.read_text().splitlines()):
            if len(row) == 2 and row[0] == name:
                return SPLIT_NAMES.get(row[1])
    return SPLIT_NAMES.get(file.base.parent.name)
