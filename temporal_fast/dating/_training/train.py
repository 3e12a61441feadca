"""Trains a dater's members apart, and then their mixture."""

import dataclasses
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._collections.splitting import warn_of_duplicates
from ..._errors import InputError, TemporalFastWarning
from ..._io.progress import report
from ...annotator import Annotator
from ...formats import split_documents
from ...text import Document
from ...training import is_main_process
from .._members.ensemble import TEXT_MEMBERS, Members, baseline_types
from .._members.hashed_text import Readings, spread_sample
from .._members.networks import NETWORKS, NetworkDater, TrainingData
from .._mixture.held_out import gather_held_out, score_documents, train_text_members
from .._mixture.mixtures import ConvexMixture, Mixture, ProductMixture
from .._mixture.stacking import HeldOut, Scored, Stacker, fit_convex
from .._year_classes import YearClasses
from .documents import DatedDocuments, labelled_documents, prepare
from .recipe import Recipe

FULL = "all members"
_PAPER_PAIR = ("ac-gcn", "oe-gcn")
_VALID_SHARE = 0.1
_FINE_TUNING_RATE = 0.3  # of the learning rate


class Trained(NamedTuple):
    """Members, their mixtures (`FULL`, and the others for the ablation) and facts of the run."""

    members: Members
    mixtures: dict[str, Mixture]
    record: dict[str, Any]


def train(
    train: Any, valid: Any, tune: Any, recipe: Recipe, annotator: Callable[[], Annotator]
) -> Trained:
    """A new dater. Without `valid`, a tenth of the groups is held out of `train`."""
    names = recipe.names
    loader = _Loader(recipe, annotator, annotate=any(name not in TEXT_MEMBERS for name in names))
    training, validation = loader.split(labelled_documents(train), valid)
    tuning = None if tune is None else loader.load("tuning", labelled_documents(tune))
    first, last = (f([*training.years, *validation.years]) for f in (min, max))
    classes = YearClasses.from_years(training.years, recipe.bin_years)
    if len(classes) < 2:
        raise InputError(
            f"the training documents ({first} to {last}) make one class; a dater needs at least two"
        )
    # A bin's years count as covered even if only validation documents have them.
    end = classes.starts[-1] + classes.width - 1
    classes = dataclasses.replace(
        classes, first=int(max(first, classes.starts[0])), last=int(min(last, end))
    )
    networks, baselines = {}, {}
    if loader.annotate:
        data, config = _training_data(training, validation, classes), recipe.network_config
        for name in names:
            if name in NETWORKS:
                network = NetworkDater.create(name, config, data, recipe.seed)
                networks[name] = _fitted(network, data, recipe)
            elif name not in TEXT_MEMBERS:
                baselines[name] = baseline_types()[name].train(data, recipe.seed)
    readings = Readings(training)
    loader.say("fitting the other members and the mixture")
    text = train_text_members(names, readings, classes.index(training.years), classes)
    members = Members(classes, text.style, text.text, networks, baselines)
    held_out = gather_held_out(members, training, readings, validation, tuning, recipe.progress)
    for part in (Scored.joined([*filter(None, (held_out.valid, held_out.folds))]), held_out.tuning):
        members.style = members.style.admitting(part.measures) if part else members.style
    mixtures = _mixtures(members, held_out, as_in_paper=recipe.preset == "paper")
    return Trained(members, mixtures, {"preset": recipe.preset, **loader.record})


def fine_tune(
    old: Trained, train: Any, valid: Any, recipe: Recipe, annotator: Callable[[], Annotator]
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
    loader = _Loader(recipe, annotator, annotate=relearn and start.needs_annotation)
    training, validation = loader.split(documents, valid if relearn or valid is not None else [])
    classes = start.classes.extended(training.years)
    networks, own_years = dict(start.networks), dict(start.own_years)
    if relearn and networks:
        data = _training_data(training, validation, classes, start)
        for name, network in start.networks.items():
            networks[name] = _fitted(network.adapted(data), data, recipe, _FINE_TUNING_RATE)
            del own_years[name]
    readings = Readings(training)
    text = train_text_members(start.names, readings, classes.index(training.years), classes, start)
    unseen = start.measures(readings.subset(spread_sample(len(readings), 1000)))
    style = text.style.admitting(unseen)
    members = Members(classes, style, text.text, networks, start.baselines, own_years)
    mixture = old.mixtures[FULL]
    if relearn and (scored := score_documents(members, validation)):
        if isinstance(mixture, ConvexMixture):
            mixture = fit_convex(scored, mixture.channels, classes)
        else:
            mixture = Stacker(HeldOut(scored), members.channels, classes).refine(mixture)
    history = [*old.record.get("fine_tuned", ()), loader.record]
    return Trained(members, {FULL: mixture}, {**old.record, "fine_tuned": history})


def refit(old: Trained, train: Any, recipe: Recipe, annotator: Callable[[], Annotator]) -> Trained:
    """`old` with its text members trained afresh, and everything else as it was."""
    start, loader = old.members, _Loader(recipe, annotator, annotate=False)
    if not start.text:
        raise InputError(f"only the members {', '.join(TEXT_MEMBERS)} can be refitted")
    training = loader.load("refit", labelled_documents(train))
    classes = start.classes.extended(training.years)
    labels = classes.index(training.years)
    if len(missing := np.delete(classes.years, labels)):
        raise InputError(f"refitting needs documents of every class, and {missing[0]} has none")
    text = train_text_members(start.names, Readings(training), labels, classes).text
    members = Members(classes, start.style, text, start.networks, start.baselines, start.own_years)
    return Trained(members, old.mixtures, {**old.record, "refit": loader.record["refit"]})


class _Loader:
    """Prepares each set of documents, and says and records what it found."""

    def __init__(self, recipe: Recipe, annotator: Callable[[], Annotator], annotate: bool) -> None:
        self._recipe, self._annotator, self.annotate = recipe, annotator, annotate
        self.record: dict[str, Any] = {"seed": recipe.seed, "annotator": None, "parser": None}

    def split(
        self, documents: Sequence[Document], valid: Any
    ) -> tuple[DatedDocuments, DatedDocuments]:
        if valid is None:
            seed = self._recipe.seed
            documents, valid, _ = split_documents(documents, valid=_VALID_SHARE, test=0, seed=seed)
        else:
            valid = labelled_documents(valid)
            warn_of_duplicates(documents, valid)
        training = self.load("training", documents)
        if not len(training):
            raise InputError("there are no dated documents to train on")
        if self.annotate:
            self.record.update(annotator=training.annotator, parser=training.parser)
        return training, self.load("validation", valid)

    def load(self, name: str, documents: Sequence[Document]) -> DatedDocuments:
        recipe = self._recipe
        dated = prepare(
            documents,
            self._annotator,
            mask=recipe.mask_datelines,
            annotate=self.annotate,
            folder=recipe.checkpoints,
            progress=recipe.progress,
        )
        self.record[name] = {"documents": len(dated), "datelines_masked": dated.masked}
        masking = (
            f"{dated.masked:,} datelines masked" if recipe.mask_datelines else "datelines kept"
        )
        self.say(f"{name}: {len(dated):,} documents, {masking}")
        return dated

    def say(self, line: str) -> None:
        if self._recipe.progress and is_main_process():
            report(line)


def _training_data(
    train: DatedDocuments, valid: DatedDocuments, classes: YearClasses, start: Members | None = None
) -> TrainingData:
    labels = classes.index(train.years), classes.index(valid.years)
    lexicon = None if start is None else start.lexicon
    return TrainingData(train, labels[0], valid, labels[1], classes.middles, lexicon)


def _fitted(
    network: NetworkDater, data: TrainingData, recipe: Recipe, rate: float = 1.0
) -> NetworkDater:
    """The trained network in the precision that is saved, so that saving changes no answer."""
    options = recipe.training_options(network.config, len(data.train))
    network.fit(data, dataclasses.replace(options, learning_rate=options.learning_rate * rate))
    device = next(network.parameters()).device
    return NetworkDater.restore(*network.export(), network.lexicon).to(device)


def _mixtures(members: Members, held_out: HeldOut, as_in_paper: bool) -> dict[str, Mixture]:
    """The mixture of all members, and then those of the ablation, each fitted as carefully."""
    stacker, channels = Stacker(held_out, members.channels, members.classes), members.channels
    mixtures: dict[str, Mixture] = {FULL: stacker.fit(channels, smoothed=not as_in_paper)}
    if all(name in members.names for name in _PAPER_PAIR):
        pair = [channels.index(name) for name in _PAPER_PAIR]
        name = FULL if as_in_paper and len(channels) == 2 else "ac-gcn and oe-gcn, by lambda"
        mixtures[name] = fit_convex(held_out.valid, pair, members.classes)
    if not as_in_paper:
        mixtures["without smoothing over years"] = stacker.fit(channels, smoothed=False)
    parts = {name: members.columns(name) for name in members.names}
    if "lexical" in parts:
        parts |= {name: members.columns(name) for name in ("lexical.linear", "lexical.counts")}
    if members.text and len(members.networks) > 1:
        parts["networks"] = [channels.index(name) for name in members.networks]

    def of(columns: Sequence[int]) -> ProductMixture:
        return stacker.fit([channels[c] for c in sorted(columns)], smoothed=not as_in_paper)

    for name, columns in sorted(parts.items()):
        others = sorted({*range(len(channels))} - {*columns})
        if others:
            mixtures[f"only {name}"] = of(columns)
        if others and others not in parts.values():
            mixtures[f"without {name}"] = of(others)
    return mixtures
