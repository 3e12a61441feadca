"""Whether a date that is claimed for an item is plausible."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from .._models.inputs.dates import known_date, with_dates
from ..formats._result_list import Columns
from ..text import Document
from ..times._periods import Period
from ._clues.objections import TIME_ZONES, USUAL_LIMITS, is_tested, objections, still_to_come
from ._clues.reading import Reading
from ._prediction import Prediction

_LIMITS_IF_STATED = (0.001, 0.0)
"""For a claim that the item makes too. A text may look back on earlier years, but not ahead."""


@dataclass(frozen=True)
class Check:
    """The verdict on a claimed date.

    Attributes:
        claimed: The date, as "2017-03-14", "2017-03" or "2017"; `None` for an undated row.
        plausible: False only if it is contradicted, which proves no fault; `None` if undated.
        reasons: What speaks against it, as sentences.
        prediction: The dater's own answer, which never sees the claim.
        verdict: "contradicted" if there are reasons; "consistent" if the item's stated date or its
            prose could have spoken against the claim, and did not; otherwise "untested".
    """

    claimed: str | None
    plausible: bool | None
    reasons: list[str]
    prediction: Prediction = field(repr=False)
    verdict: Literal["consistent", "contradicted", "untested"] = "untested"

    COLUMNS: ClassVar[Columns] = {
        "id": str,
        "claimed": str,
        "plausible": bool,
        "reasons": str,
        "year": int,
        "date": str,
        "text_year": int,
        "interval_first": int,
        "interval_last": int,
        "flags": str,
        "verdict": str,
    }
    """The name and type of each value of `to_row`."""

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values."""
        answer = self.prediction.to_dict()
        claim = {"claimed": self.claimed, "verdict": self.verdict, "plausible": self.plausible}
        shown = ("year", "date", "text_year", "interval", "flags", "clues")
        own = {"id": answer["id"], **claim, "reasons": [*self.reasons]}
        return own | {name: answer[name] for name in shown}

    def to_row(self) -> dict[str, Any]:
        """Flat values, for a table."""
        values = {**self.prediction.to_row(), **vars(self), "reasons": "; ".join(self.reasons)}
        return {name: values[name] for name in self.COLUMNS}


def claims_of(documents: list[Document], claimed: object) -> list[Period | None]:
    """The caller's claim for each document, else its own date."""
    return [known_date(document) for document in with_dates(documents, claimed, "claimed")]


def judge(reading: Reading, claim: Period | None) -> Check:
    if claim is None:
        return Check(None, None, [], reading.answer)
    year, reasons, limits = claim.first.year, still_to_come(claim), USUAL_LIMITS
    dates = [date for clue in reading.meanings if (date := Period.parse(clue.date))]
    if dates and not any(_agree(date, claim) for date in dates):
        reasons.append(str(reading.stated))
    elif len(dates) == 1:  # With a year of two digits, the prose still has to test the century.
        limits = _LIMITS_IF_STATED
    reasons += objections(reading.prose, reading.bounds, year, limits)
    if reasons:
        return Check(claim.value, False, reasons, reading.answer, "contradicted")
    tested = reading.stated is not None or is_tested(reading.prose, reading.bounds, year)
    return Check(claim.value, True, [], reading.answer, "consistent" if tested else "untested")


def _agree(stated: Period, claim: Period) -> bool:
    return stated.first - TIME_ZONES <= claim.last and claim.first <= stated.last + TIME_ZONES
