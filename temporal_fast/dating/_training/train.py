"""Trains a dater's members apart, and then their mixture."""

import dataclasses
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..._errors import InputError, TemporalFastWarning
from ...annotator import Annotator
from ...training import TrainingOptions
from .._members.ensemble import Members
from .._members.hashed_text import HashedTexts, spread_sample
from .._members.networks import Lexicon, NetworkConfig, TrainingData
from .._members.protocol import Member, MemberTask
from .._members.registry import MEMBERS, needs_annotation
from .._mixture.ablation import FULL, fit_mixtures
from .._mixture.mixtures import ConvexMixture, Mixture
from .._mixture.stacking import HeldOut, Scored, Stacker, fit_convex
from .._style import Style
from .._year_classes import YearClasses
from .documents import DatedDocuments
from .held_out import gather_held_out, score_documents
from .loader import HELD_OUT_FRACTION, DatedSource, Loader, labelled_documents
from .recipe import Recipe
from .sources import largest_sources, number_sources

_FINE_TUNING_RATE = 0.3  # of the learning rate
_STYLE_SAMPLE = 1000
_HELD_OUT_OF_A_MIXED_ARCHIVE = 4000


class Trained(NamedTuple):
    """Members, their mixtures (`FULL`, and the others for the ablation) and facts of the run."""

    members: Members
    mixtures: dict[str, Mixture]
    record: dict[str, Any]


def train(
    train: DatedSource,
    valid: DatedSource | None,
    tune: DatedSource | None,
    recipe: Recipe,
    annotator: Callable[[], Annotator],
) -> Trained:
    """A new dater."""
    annotate = any(map(needs_annotation, recipe.names))
    loader, fraction = _loader(recipe, annotator if annotate else None), HELD_OUT_FRACTION
    if recipe.is_mixed:
        train = loader.balance(labelled_documents(train, recipe.source_column))
        valid = None if valid is None else labelled_documents(valid, recipe.source_column)
        fraction = min(fraction, _HELD_OUT_OF_A_MIXED_ARCHIVE / len(train))
    training, validation = _load(loader, train, valid, recipe.seed, fraction)
    tuning = None if tune is None else loader.prepare("tuning", labelled_documents(tune))
    classes = _classes(training, validation, recipe)
    task = _task(recipe, classes, training, validation if annotate else None)
    if recipe.is_mixed:
        loader.record["sources"] = known = largest_sources(training.domains)
        task.sources = number_sources(training.domains, known)
    trained = []
    for name in recipe.names:
        loader.say(f"training {name}")
        trained.append(MEMBERS[name].kind.train(name, task))
    members = Members(classes, Style.train(task.texts, sources=task.sources), trained)
    loader.say("fitting the mixture")
    held_out = gather_held_out(
        members, training, task, validation, tuning, annotator, recipe.progress
    )
    like_training = Scored.joined([part for part in (held_out.valid, held_out.folds) if part])
    for part in (like_training, held_out.tuning):
        if part is not None:
            members.style = members.style.admitting(part.measures)
    mixtures = fit_mixtures(members, held_out, as_in_paper=recipe.preset == "paper")
    return Trained(members, mixtures, {"preset": recipe.preset, **loader.record})


def fine_tune(
    old: Trained,
    train: DatedSource,
    valid: DatedSource | None,
    recipe: Recipe,
    annotator: Callable[[], Annotator],
) -> Trained:
    """`old` with more documents, and perhaps more years.

    The text members always learn. Networks and mixture learn only from documents that span most
    classes: from a few years alone they would conclude that every text is of those years.
    """
    start, documents = old.members, labelled_documents(train)
    years = [document.year for document in documents if document.year is not None]
    classes = start.classes.extended(years)
    spans_most = 2 * len(np.unique(classes.index(years))) > len(classes)
    if not spans_most and not start.text:
        message = "the new documents span few of the model's years, and it may forget the others"
        warnings.warn(message, TemporalFastWarning, stacklevel=3)
    relearn = spans_most or not start.text
    annotate = relearn and start.reads_layers
    loader = _loader(recipe, annotator if annotate else None)
    if valid is None and not relearn:
        valid = []
    training, validation = _load(loader, documents, valid, recipe.seed)
    classes = start.classes.extended(training.years)
    held = validation if annotate else None
    task = _task(recipe, classes, training, held, start.lexicon, _FINE_TUNING_RATE)
    if "sources" in old.record:
        task.known_words = start.known_words
    trained = [
        member.train(name, task, member) if relearn or _always_learns(member) else member
        for name, member in start.by_name.items()
    ]
    unseen = start.measures(task.texts.subset(spread_sample(len(training), _STYLE_SAMPLE)))
    members = Members(classes, Style.train(task.texts, start.style).admitting(unseen), trained)
    mixture = old.mixtures[FULL]
    if relearn and (scored := score_documents(members, validation, annotator)):
        if isinstance(mixture, ConvexMixture):
            mixture = fit_convex(scored, mixture.channels, classes)
        else:
            mixture = Stacker(HeldOut(scored), members.channels, classes).refine(mixture)
    history = [*old.record.get("fine_tuned", ()), loader.record]
    return Trained(members, {FULL: mixture}, {**old.record, "fine_tuned": history})


def refit(old: Trained, train: DatedSource, recipe: Recipe) -> Trained:
    """`old` with its text members trained afresh, and everything else as it was."""
    start, loader = old.members, _loader(recipe, None)
    if not start.text:
        raise InputError("only the members lexical, passages, calendar can be refitted")
    documents = labelled_documents(train, recipe.source_column)
    if "sources" in old.record:
        documents = loader.balance(documents)
    training = loader.prepare("refit", documents)
    task = _task(recipe, start.classes.extended(training.years), training)
    if "sources" in old.record:
        task.sources = number_sources(training.domains, largest_sources(training.domains))
    if len(missing := np.delete(task.classes.years, task.labels)):
        raise InputError(f"refitting needs documents of every class, and {missing[0]} has none")
    trained = [
        member.train(name, task) if name in start.text else member
        for name, member in start.by_name.items()
    ]
    members = Members(task.classes, start.style, trained)
    return Trained(members, old.mixtures, {**old.record, "refit": loader.record["refit"]})


def _always_learns(member: Member) -> bool:
    """Whether it can add a few years without forgetting the others."""
    return member.reads_excerpts or not member.needs_annotation


def _loader(recipe: Recipe, annotator: Callable[[], Annotator] | None) -> Loader:
    record = {"seed": recipe.seed, "annotator": None, "parser": None}
    return Loader(annotator, recipe.mask_datelines, recipe.checkpoints, recipe.progress, record)


def _load(
    loader: Loader,
    train: DatedSource,
    valid: DatedSource | None,
    seed: int,
    fraction: float = HELD_OUT_FRACTION,
) -> tuple[DatedDocuments, DatedDocuments]:
    documents, held_out = loader.split(train, [valid], seed, fraction)
    training = loader.prepare("training", documents)
    if not len(training):
        raise InputError("there are no dated documents to train on")
    if loader.annotator is not None:
        loader.record.update(annotator=training.annotator, parser=training.parser)
    return training, loader.prepare("validation", held_out)


def _classes(train: DatedDocuments, valid: DatedDocuments, recipe: Recipe) -> YearClasses:
    years = np.concatenate([train.years, valid.years])
    first, last = int(years.min()), int(years.max())
    classes = YearClasses.from_years(train.years, recipe.bin_years, recipe.yearly_from)
    if len(classes) < 2:
        raise InputError(
            f"the training documents ({first} to {last}) make one class; a dater needs at least two"
        )
    # A bin's years count as covered even if only validation documents have them.
    end = int(classes.starts[-1] + classes.widths[-1] - 1)
    first, last = max(first, classes.starts[0]), min(last, end)
    by_density = bool(np.ptp(classes.widths)) or None
    return dataclasses.replace(classes, first=first, last=last, by_density=by_density)


def _task(
    recipe: Recipe,
    classes: YearClasses,
    train: DatedDocuments,
    valid: DatedDocuments | None = None,
    lexicon: Lexicon | None = None,
    rate: float = 1.0,
) -> MemberTask:
    """Without `valid`, a task only for the members that read raw text."""

    def loop(config: NetworkConfig) -> TrainingOptions:
        options = recipe.training_options(config, len(train))
        return dataclasses.replace(options, learning_rate=options.learning_rate * rate)

    labels, annotated = classes.index(train.years), None
    if valid is not None:
        valid_labels = classes.index(valid.years)
        annotated = TrainingData(
            train, labels, valid, valid_labels, classes.middles, lexicon, train.stories
        )
    config, texts = recipe.network_config, HashedTexts(train, keep=recipe.is_mixed)
    return MemberTask(classes, texts, labels, annotated, recipe.seed, config, loop, train.years)
