"""Whether a date that is claimed for an item is plausible."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

from ..formats._inputs.dates import known_date, with_dates
from ..formats._result_list import Columns
from ..text import Document
from ..times._periods import Period
from ._clues.objections import TIME_ZONES, USUAL_LIMITS, objections, still_to_come
from ._clues.reading import Reading
from ._prediction import Prediction

_LIMITS_IF_STATED = (0.001, 0.0)
"""For a claim that the item makes too. A text may look back on earlier years, but not ahead."""


@dataclass(frozen=True)
class Check:
    """The verdict on a claimed date.

    Attributes:
        claimed: The date, as "2017-03-14", "2017-03" or "2017"; `None` for an undated row.
        plausible: False if anything speaks against it, which proves no fault; `None` if undated.
        reasons: What speaks against it, as sentences.
        prediction: The dater's own answer, which never sees the claim.
    """

    claimed: str | None
    plausible: bool | None
    reasons: list[str]
    prediction: Prediction = field(repr=False)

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
    }
    """The name and type of each value of `to_row`."""

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values."""
        answer = self.prediction.to_dict()
        verdict = {"claimed": self.claimed, "plausible": self.plausible, "reasons": [*self.reasons]}
        shown = ("year", "date", "text_year", "interval", "flags", "clues")
        return {"id": answer["id"], **verdict, **{name: answer[name] for name in shown}}

    def to_row(self) -> dict[str, Any]:
        """Flat values, for a table."""
        answer = self.prediction.to_row()
        verdict = {"claimed": self.claimed, "plausible": self.plausible}
        shown = ("year", "date", "text_year", "interval_first", "interval_last", "flags")
        reasons = {"reasons": "; ".join(self.reasons)}
        return {"id": answer["id"], **verdict, **reasons, **{name: answer[name] for name in shown}}


def claims_of(documents: list[Document], claimed: object) -> list[Period | None]:
    """The caller's claim for each document, else its own date."""
    return [known_date(document) for document in with_dates(documents, claimed, "claimed")]


def judge(reading: Reading, claim: Period | None) -> Check:
    if claim is None:
        return Check(None, None, [], reading.answer)
    year, reasons, limits = claim.first.year, still_to_come(claim), USUAL_LIMITS
    if reading.stated and (stated := Period.parse(reading.stated.date)):
        if stated.first - TIME_ZONES <= claim.last and claim.first <= stated.last + TIME_ZONES:
            limits = _LIMITS_IF_STATED
        else:
            reasons.append(str(reading.stated))
    reasons += objections(reading.prose, reading.bounds, year, limits)
    return Check(claim.value, not reasons, reasons, reading.answer)
