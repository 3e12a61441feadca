"""The studies of the thesis's section 3, and the joint model's ablation, on any corpus."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from ..._errors import InputError
from ..._io.progress import progress_bar
from ..._models.settings import standard_settings
from ..._models.status_models import ENRICHED, JOINT, THESIS_MODELS
from ...annotator import Annotator
from ...training import TrainingOptions
from .._classifiers.base import Corpora, WordVectors
from .._classifiers.window import bins_of
from .._config import JOINT_PARTS, StatusConfig
from .._event_document import EventDocument, Source, domains_of, labelled_documents
from .._model import CLASSIFIERS
from .._splits import VALID_ONE_IN, Split, Stories, too_few_stories
from .study import Study
from .transfer import TransferStudy, run_transfer

_TEST_ONE_IN = 5


class Experiments:
    """Runs studies on one corpus, which is annotated and encoded once for all of them.

    Args:
        documents: The corpus, or its path. A `domain` defaults to "news". If a document has a
            `metadata["split"]` of "valid" or "test", as in RED, those splits are followed.
        config: The sizes, bins and vectors of every model; each study sets `model` itself.
        extra: Other corpora for the joint model. Their held-out stories are left out.
        seeds: A study runs once for each, which fixes splits, initial weights and dropout.
        annotator: Fills in tokens, tags and heads; by default, the shipped one.
        device: Where to train; by default, a GPU if there is one.
        progress: Whether to show bars on standard error.
    """

    def __init__(
        self,
        documents: Source,
        config: StatusConfig | None = None,
        *,
        extra: Iterable[Source] = (),
        seeds: Iterable[int] = (0,),
        annotator: Annotator | None = None,
        device: str | torch.device | None = None,
        progress: bool = True,
    ) -> None:
        self.config, self.seeds = config or StatusConfig(), list(dict.fromkeys(seeds))
        if not self.seeds:
            raise InputError("a study needs at least one seed")
        self._device, self._progress = device, progress
        self._annotator = annotator = annotator or Annotator.from_pretrained(device=device)
        self._corpus, *self._extra = (
            labelled_documents(corpus, annotator, True, progress) for corpus in (documents, *extra)
        )
        self._stories = Stories([p for corpus in (self._corpus, *self._extra) for p in corpus])

    def cross_validation(self, models: Sequence[str] = THESIS_MODELS, folds: int = 5) -> Study:
        """Table 5: folds of whole stories, stratified by domain, scored with all folds pooled.

        Early stopping uses documents of the training folds. As in the thesis, a corpus with its
        own splits is cross-validated on its training documents.
        """
        self._check_bins(models)
        rows = {name: (replace(self.config, model=name), name == JOINT) for name in models}
        return self._cross_validate("cross-validation", rows, folds)

    def ablation(self, folds: int = 5) -> Study:
        """The joint model in cross-validation: whole, then without each part in turn."""
        whole = replace(self.config, model=JOINT, without=())
        rows = {JOINT: (whole, True)}
        rows |= {f"without {part}": (replace(whole, without=(part,)), True) for part in JOINT_PARTS}
        if self._extra:
            rows["without other corpora"] = (whole, False)
        return self._cross_validate("ablation", rows, folds)

    def domains(self, models: Sequence[str] = THESIS_MODELS) -> Study:
        """Tables 3 and 4: each model trained on all domains together, then on each alone."""
        self._check_bins(models)
        configs = [replace(self.config, model=name) for name in models]
        study = Study("domains", self._settings(models=list(models)))
        names = self._two_or_more_domains()
        for seed in self.seeds:
            split = self._split(seed)
            study.splits[str(seed)] = split.names()
            runs = [(f"{config.model} trained on all", config, split) for config in configs]
            for domain in names:
                alone = split.of_domain(domain)
                runs += [(f"{c.model} trained on {domain}", c, alone) for c in configs]
            for row, config, part in self._bar(runs, seed):
                model = self._train(config, part, seed, config.model == JOINT)
                study.record(row, part.test, model.label(part.test))
        return study

    @standard_settings()
    def transfer(self, growth: float = 1.5) -> TransferStudy:
        """Table 6: how much of one domain an Enriched model of another needs to catch up.

        Each try takes `growth` times as many documents as the last; 1 tries every number.
        """
        if not growth >= 1:
            raise InputError(f"growth must be at least 1, not {growth}")
        self._check_bins([ENRICHED])
        config = replace(self.config, model=ENRICHED)
        study = TransferStudy("transfer", self._settings(growth=growth))
        names = self._two_or_more_domains()
        for seed in self.seeds:
            split = self._split(seed)
            study.splits[str(seed)] = split.names()
            parts = {domain: split.of_domain(domain) for domain in names}
            models = {domain: self._train(config, part, seed) for domain, part in parts.items()}
            pairs = [(source, target) for source in names for target in names if source != target]
            for source, target in self._bar(pairs, seed):
                part = parts[target]
                data = Corpora(part.train, part.valid, vectors=self._vectors)
                run_transfer(
                    study,
                    f"{source} to {target}",
                    models[source],
                    models[target],
                    data,
                    part.test,
                    self._options(seed),
                    growth,
                )
        return study

    def _cross_validate(
        self, name: str, rows: Mapping[str, tuple[StatusConfig, bool]], count: int
    ) -> Study:
        if count < 2:
            raise InputError(f"folds must be at least 2, not {count}")
        study = Study(name, self._settings(models=list(rows), folds=count))
        documents = self._given_split().train
        for seed in self.seeds:
            folds = self._stories.folds(documents, count, seed)
            if not all(folds):
                raise too_few_stories(self._corpus, f"fill {count} folds")
            splits = []
            for test in folds:
                rest = self._stories.apart_from(documents, test)
                splits.append(Split(*self._stories.hold_out(rest, VALID_ONE_IN, seed), test))
            study.splits[str(seed)] = [split.names() for split in splits]
            tested = [document for fold in folds for document in fold]
            for row, (config, extra) in self._bar(rows.items(), seed):
                labels = [self._train(config, s, seed, extra).label(s.test) for s in splits]
                study.record(row, tested, np.concatenate(labels))
        return study

    def _given_split(self) -> Split:
        parts: dict[str, list[EventDocument]] = {name: [] for name in Split._fields}
        for document in self._corpus:
            parts.get(str(document.source.metadata.get("split")), parts["train"]).append(document)
        return Split(**parts)

    def _split(self, seed: int) -> Split:
        """Each domain's own splits; where it has none, a seeded one."""
        given = self._given_split()
        train, valid, test = Split([], [], [])
        for domain in domains_of(self._corpus):
            rest, own_valid, own_test = ([p for p in part if p.domain == domain] for part in given)
            if not rest:
                raise InputError(f"the domain {domain!r} has no training documents")
            if not own_test:
                rest, own_test = self._stories.hold_out(rest, _TEST_ONE_IN, seed)
            if not own_valid:
                rest, own_valid = self._stories.hold_out(rest, VALID_ONE_IN, seed)
            train, valid, test = train + rest, valid + own_valid, test + own_test
        valid = self._stories.apart_from(valid, test)
        return Split(self._stories.training_part(train, valid + test), valid, test)

    def _check_bins(self, models: Sequence[str]) -> None:
        """Refuses a domain without bins before any model is trained."""
        if ENRICHED in models:
            for document in self._corpus:
                bins_of(self.config, document.domain, document.name)

    def _two_or_more_domains(self) -> list[str]:
        names = domains_of(self._corpus)
        if len(names) < 2:
            raise InputError(f"this study needs two domains, and every document is {names[0]!r}")
        return names

    @cached_property
    def _vectors(self) -> WordVectors | None:
        # Frozen, so keeping the test documents' words too tells a model nothing about them.
        return WordVectors.read(self.config.vectors, self._corpus)

    @standard_settings()
    def _train(self, config: StatusConfig, split: Split, seed: int, extra: bool = False) -> Any:
        kind = CLASSIFIERS[config.model]
        if not kind.needs_validation:
            split = Split(split.train + split.valid, [], split.test)
        held = split.valid + split.test
        others = [self._stories.apart_from(corpus, held) for corpus in self._extra if extra]
        data = Corpora(split.train, split.valid, [*filter(None, others)], self._vectors)
        return kind.trained(config, data, self._options(seed))

    def _options(self, seed: int) -> TrainingOptions:
        return TrainingOptions(seed=seed, device=self._device, progress=False)

    def _bar(self, runs: Iterable[Any], seed: int) -> Iterable[Any]:
        return progress_bar(runs, f"seed {seed}", unit="run", enabled=self._progress)

    def _settings(self, **own: Any) -> dict[str, Any]:
        sizes = {key: value for key, value in asdict(self.config).items() if key != "model"}
        return {
            **own,
            **sizes,
            "seeds": self.seeds,
            "annotator": {
                "fingerprint": self._annotator.fingerprint,
                "parser": self._annotator.parser,
            },
            "extra": [[document.name for document in corpus] for corpus in self._extra],
        }
