"""What a reader leaves out of a file, counted so that it can be reported."""

from collections import Counter


class Losses:
    """The things dropped from one file, by kind, with the place of the first of each kind."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._first: dict[str, str] = {}

    def add(self, kind: str, example: str, count: int = 1) -> None:
        """Counts things of a `kind`, a plural such as "attachments"; `example` says which."""
        if count:
            self.counts[kind] += count
            self._first.setdefault(kind, example)

    def __bool__(self) -> bool:
        return bool(self.counts)

    def __str__(self) -> str:
        return "; ".join(
            f"{kind}: {count:,} ({'' if count == 1 else 'first '}{self._first[kind]})"
            for kind, count in self.counts.items()
        )
