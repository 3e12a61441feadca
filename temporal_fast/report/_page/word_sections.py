"""The page's parts about words: attention, the lexical member's terms, and event status."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ...dating import Evidence, Explanation
from ...status import EventPrediction
from ...text import STATUSES
from .markup import Mark, marked_text, percent, phrase, section

SHADES = 8
_TOP_WORDS = 4
_CONTRAST = 0.7  # Below 1, so that one heavy word leaves the next ones visible.
_LEAST_FULL_SHADE = 1.3  # Times an even share; small differences stay faint.
_TERMS_EACH_WAY = 10
_STATUS_NAMES = {"BEFORE": "before", "OVERLAP": "overlapping", "AFTER": "after"}


def word_attention(explanation: Explanation) -> str:
    """Figure 5 of the AD3 paper; nothing for a model without word attention."""
    weights, document = explanation.word_attention, explanation.document
    if weights is None or not document.spans:
        return ""
    # Shading from zero would colour every word alike where attention is spread out.
    ratios = weights * len(weights)
    full = max(float(ratios.max()), _LEAST_FULL_SHADE)
    shades = np.rint(SHADES * ((ratios - 1).clip(0) / (full - 1)) ** _CONTRAST).astype(int)
    marks = [
        Mark(*document.spans[t], f"shade{shades[t]}", f"{ratios[t]:,.2f}× an even share")
        for t in np.flatnonzero(shades)
    ]
    ramp = "".join(f'<i class="shade{shade}"></i>' for shade in range(SHADES + 1))
    heaviest = np.argsort(-weights, kind="stable")
    words = dict.fromkeys(phrase(document.text, *document.spans[t]) for t in heaviest[:100])
    leaders = ", ".join(f"<bdi>{word}</bdi>" for word in list(words)[:_TOP_WORDS])
    summary = "Nearly even in this text" if full == _LEAST_FULL_SHADE else f"Most: {leaders}"
    return section(
        "attention",
        "Word attention",
        "Shaded words got more than an even share of attention.",
        f'<p class="legend"><span>1× <span class="ramp">{ramp}</span> {full:,.1f}×</span>'
        f"<span>{summary}</span></p>",
        marked_text(document.text, marks),
    )


def lexical_evidence(explanation: Explanation) -> str:
    """The terms that did most for and against the answer; nothing without a lexical member."""
    if "lexical" not in explanation.members:
        return ""
    title, year = "Words that moved the lexical member", explanation.prediction.year
    evidence, text = explanation.evidence, explanation.document.text
    if not any(term.weight for term in evidence):
        return section("evidence", title, "No word of this text moved it.")
    largest = max(abs(term.weight) for term in evidence)

    def row(term: Evidence) -> str:
        weight = f"{term.weight:+.2f}".replace("-", "−")
        return (
            f"<li><bdi>{phrase(text, term.start, term.end)}</bdi><span>{weight}</span>"
            f'<i style="width:{abs(term.weight) / largest:.1%}"></i></li>'
        )

    columns = []
    for side, sign in (("for", 1), ("against", -1)):
        terms = [term for term in evidence if sign * term.weight > 0][:_TERMS_EACH_WAY]
        rows = f"<ol>{''.join(map(row, terms))}</ol>" if terms else '<p class="note">None.</p>'
        columns.append(f'<div class="{side}"><h3>{side.title()} {year}</h3>{rows}</div>')
    note = f"What each added to the log odds of {year} against the average year."
    return section("evidence", title, note, f'<div class="terms">{"".join(columns)}</div>')


def event_statuses(text: str, events: Sequence[EventPrediction] | None) -> str:
    """Figure 2 of Hill's thesis. Without events, or without a status model, the bare text."""
    if not events:
        note = "No status model was used." if events is None else "No events were found."
        return section("status", "Event status", note, marked_text(text, []))
    counts = Counter(event.status for event in events)
    legend = "".join(
        f'<span><span class="{status.lower()}">{_STATUS_NAMES[status]}</span> '
        f"{counts[status]:,}</span>"
        for status in STATUSES
    )
    marks = [
        Mark(
            event.start,
            event.end,
            event.status.lower(),
            ", ".join(f"{status} {percent(event.probabilities[status])}" for status in STATUSES),
        )
        for event in events
    ]
    note = "When each event happens, relative to the time of writing."
    legend = f'<p class="legend">{legend}</p>'
    return section("status", "Event status", note, legend, marked_text(text, marks))
