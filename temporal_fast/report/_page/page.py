"""One self-contained HTML page that shows why a text got its date."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

from ... import __version__
from ..._errors import InputError, TemporalFastWarning
from ..._io.atomic import PathLike, atomic_file
from ..._io.pictures import STATUS_COLOURS
from ..._io.templates import render_template
from ..._io.terminal import terminal_safe
from ...annotator import Annotator
from ...annotator._choice import AnnotatorChoice
from ...dating import AD3, FLAGS, Explanation
from ...dating._answers import format_interval
from ...status import EventPrediction, EventStatus
from ...text import Document
from ...timeline import DocumentTimeline, Timeline
from .event_graph import ROW_HEIGHT, EventGraph
from .word_sections import SHADES, event_statuses, lexical_evidence, word_attention
from .year_sections import YearAxis, member_views, year_chart


@dataclass(frozen=True, eq=False, repr=False)
class ExplanationPage:
    """The page that `explain` makes. It displays in a notebook.

    Attributes:
        html: The whole page, which needs no other file, no network and no JavaScript.
        explanation: The dater's prediction, and what led to it.
        events: Each event's status, or `None` if no status model could be used.
        timeline: The events on the calendar, or `None` in the same case.
    """

    html: str
    explanation: Explanation
    events: Sequence[EventPrediction] | None
    timeline: DocumentTimeline | None = None

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Writes the page, whole or not at all."""
        with atomic_file(path, overwrite=overwrite) as file:
            file.write(self.html)

    def __repr__(self) -> str:
        return f"ExplanationPage({self.explanation.prediction!r})"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles from the notebook, and its MathJax from the text.
        return str(render_template(__package__, "frame.html.j2", page=self.html))


def explain(
    text: str | Document,
    dater: AD3 | str | os.PathLike[str] | None = None,
    status: EventStatus | str | os.PathLike[str] | None = None,
    *,
    not_before: int | None = None,
    not_after: int | None = None,
    domain: str | None = None,
    ignore_stated: bool = False,
) -> ExplanationPage:
    """Dates one text, and lays out the answer and its reasons as an HTML page.

    Args:
        text: A text, `Document` or `stanza.Document`.
        dater: A dater, or a name or folder to load one from; by default the shipped one.
        status: The same for the model of event status.
        not_before: The earliest year that you know to be possible.
        not_after: The latest.
        domain: The kind of text, for a status model with position bins.
        ignore_stated: Whether to go by the prose alone, and not by a date that the item states.
    """
    if not isinstance(dater, AD3):
        dater = AD3.from_pretrained(dater)
    explanation = dater.explain(
        text, not_before=not_before, not_after=not_after, ignore_stated=ignore_stated
    )
    models, events, timeline = {"dater": dater.fingerprint}, None, None
    if (labeller := _status_model(status, dater.annotator)) is not None:
        events = labeller.predict(explanation.document, domain=domain)
        timeline = Timeline(labeller, dater)._predict_at(text, explanation.prediction, domain)
        models["status model"] = labeller.fingerprint
    html = render(explanation, events, dater.year_bins, models, not_before, not_after, timeline)
    return ExplanationPage(html, explanation, events, timeline)


def _status_model(
    source: EventStatus | PathLike | None, annotator: Annotator
) -> EventStatus | None:
    if isinstance(source, EventStatus):
        return source
    if source is not None:
        return EventStatus.from_pretrained(
            source, device=annotator.device, precision=annotator.precision
        )
    # A shipped status model reads the states of one annotator.
    is_first = annotator.fingerprint == AnnotatorChoice("annotator").fingerprint
    try:
        return EventStatus.from_pretrained(
            "status" if is_first else None,
            annotator=annotator,
            device=annotator.device,
            precision=annotator.precision,
        )
    except InputError as error:
        # The shipped model refuses a user's own annotator, which is no reason to give no page.
        warnings.warn(f"the page shows no event status: {error}", TemporalFastWarning, stacklevel=3)
        return None


def render(
    explanation: Explanation,
    events: Sequence[EventPrediction] | None,
    classes: Sequence[tuple[int, int]],
    models: dict[str, str],
    not_before: int | None = None,
    not_after: int | None = None,
    timeline: DocumentTimeline | None = None,
) -> str:
    """The page's HTML. `classes` is the dater's `year_bins`, and `models` holds fingerprints."""
    document, prediction = explanation.document, explanation.prediction
    page = render_template(
        __package__,
        "page.html.j2",
        name=terminal_safe(document.id or "Untitled text"),
        prediction=prediction,
        interval=format_interval(prediction.interval, "–"),
        not_before=not_before,
        not_after=not_after,
        chart=year_chart(prediction, classes, not_before, not_after),
        conflicts=explanation.conflicts,
        newest_terms=explanation.newest_terms,
        attention=word_attention(explanation),
        statuses=event_statuses(document.text, events),
        drawing=timeline and timeline.to_html(),
        graph=EventGraph(document, explanation.link_attention),
        evidence=lexical_evidence(explanation),
        members=member_views(explanation.members, classes),
        member_axis=YearAxis(*prediction.model_range),
        models=models,
        version=__version__,
        flag_texts=FLAGS,
        status_colours=STATUS_COLOURS,
        row_height=ROW_HEIGHT,
        shades=SHADES,
    )
    return str(page)
