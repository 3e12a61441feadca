"""One self-contained HTML page that shows why a text got its date."""

import html
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ... import __version__
from ..._errors import InputError, TemporalFastWarning
from ..._io.atomic import PathLike, atomic_file
from ..._io.terminal import terminal_safe
from ...annotator import Annotator
from ...dating import AD3, Explanation
from ...status import EventPrediction, EventStatus
from ...text import Document
from .._plots.rhythms import STATUS_COLOURS
from .event_graph import ROW_HEIGHT, event_graph
from .markup import escape
from .word_sections import SHADES, event_statuses, lexical_evidence, word_attention
from .year_sections import YearAxis, members, verdict

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


@dataclass(frozen=True, eq=False, repr=False)
class ExplanationPage:
    """The page that `explain` makes. It displays in a notebook.

    Attributes:
        html: The whole page, which needs no other file, no network and no JavaScript.
        explanation: The dater's prediction, and what led to it.
        events: Each event's status, or `None` if no status model could be used.
    """

    html: str
    explanation: Explanation
    events: Sequence[EventPrediction] | None

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Writes the page, whole or not at all."""
        with atomic_file(path, overwrite=overwrite) as file:
            file.write(self.html)

    def __repr__(self) -> str:
        return f"ExplanationPage({self.explanation.prediction!r})"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles from the notebook, and its MathJax from the text.
        return (
            '<iframe sandbox="allow-same-origin" title="Why the text got its date" '
            f'srcdoc="{html.escape(self.html)}" '
            'style="width:100%;height:760px;border:0;resize:vertical"></iframe>'
        )


def explain(
    text: str | Document,
    dater: AD3 | str | os.PathLike[str] | None = None,
    status: EventStatus | str | os.PathLike[str] | None = None,
    *,
    not_before: int | None = None,
    not_after: int | None = None,
    domain: str | None = None,
) -> ExplanationPage:
    """Dates one text, and lays out the answer and its reasons as an HTML page.

    Args:
        text: A text, `Document` or `stanza.Document`.
        dater: A dater, or a name or folder to load one from; by default the shipped one.
        status: The same for the model of event status.
        not_before: The earliest year that you know to be possible.
        not_after: The latest.
        domain: The kind of text, for a status model with position bins.
    """
    if not isinstance(dater, AD3):
        dater = AD3.from_pretrained(dater)
    explanation = dater.explain(text, not_before=not_before, not_after=not_after)
    models, events = {"dater": dater.fingerprint}, None
    if (labeller := _status_model(status, dater.annotator)) is not None:
        events = labeller.predict(explanation.document, domain=domain)
        models["status model"] = labeller.fingerprint
    axis = YearAxis(dater.members.classes, not_before, not_after)
    return ExplanationPage(render(explanation, events, axis, models), explanation, events)


def _status_model(
    source: EventStatus | PathLike | None, annotator: Annotator
) -> EventStatus | None:
    if isinstance(source, EventStatus):
        return source
    if source is not None:
        return EventStatus.from_pretrained(source, device=annotator.device)
    try:
        return EventStatus.from_pretrained(annotator=annotator, device=annotator.device)
    except InputError as error:
        # The shipped model refuses a user's own annotator, which is no reason to give no page.
        warnings.warn(f"the page shows no event status: {error}", TemporalFastWarning, stacklevel=3)
        return None


def render(
    explanation: Explanation,
    events: Sequence[EventPrediction] | None,
    axis: YearAxis,
    models: dict[str, str],
) -> str:
    """The page's HTML. `models` holds the fingerprints that its footer names."""
    document, prediction = explanation.document, explanation.prediction
    name = escape(terminal_safe(document.id or "Untitled text"))
    attention, evidence = word_attention(explanation), lexical_evidence(explanation)
    asides = evidence + members(explanation.members, axis)
    notes = [
        *["This model has no word attention."] * (not attention),
        *["This model has no lexical member."] * (not evidence),
        "The page shows what the model weighed, which is no proof of a date.",
        f"Made by temporal_fast {__version__} with",
        " and ".join(f"{role} <code>{escape(key)}</code>" for role, key in models.items()) + ".",
    ]
    return "\n".join(
        [
            '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            f"<title>{prediction.year}: {name}</title>",
            f"<style>\n{_styles()}</style>\n</head>\n<body>\n<main>",
            f"<h1><bdi>{name}</bdi></h1>",
            verdict(prediction, axis),
            f'<div class="pair">{attention}{event_statuses(document.text, events)}</div>',
            f'<div class="pair">{event_graph(document, explanation.link_attention)}',
            f'<div class="stack">{asides}</div></div>' if asides else "</div>",
            f"<footer>{' '.join(notes)}</footer>\n</main>\n</body>\n</html>\n",
        ]
    )


def _styles() -> str:
    rules = [Path(__file__).with_name("page.css").read_text("ascii")]
    rules.append(f":root {{ --row: {ROW_HEIGHT}px; }}\n")
    rules += [f".{s.lower()} {{ --status: {colour}; }}\n" for s, colour in STATUS_COLOURS.items()]
    rules += [
        f".shade{shade} {{ background: rgb(var(--shade) / {0.62 * shade / SHADES:.2f}); }}\n"
        for shade in range(1, SHADES + 1)
    ]
    return "".join(rules)
