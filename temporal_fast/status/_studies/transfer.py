"""Transfer from one domain to another (section 3.5 of the thesis)."""

import math
from collections.abc import Iterator
from dataclasses import replace

from ..._io.terminal import format_table
from ...training import TrainingOptions
from .._classifiers.base import Corpora, Corpus
from .._classifiers.window import AttentiveClassifier
from .._event_document import all_labels
from .._scores import score
from .study import Study, with_spread


class TransferStudy(Study):
    """Each result holds the `goal`, every try, and `needed`: the try that reached it, or `None`."""

    def table(self) -> str:
        lines = []
        for name, runs in self.results.items():
            needed = [run["needed"] for run in runs if run["needed"]]
            amounts = ["-", "-"]
            if needed:
                amounts[0] = with_spread(attempt["documents"] for attempt in needed)
                amounts[1] = with_spread(100 * attempt["mentions"] for attempt in needed)
            goal = with_spread(100 * run["goal"] for run in runs)
            untuned = with_spread(100 * run["tries"][0]["macro_f1"] for run in runs)
            lines.append([name, goal, untuned, f"{len(needed)} of {len(runs)}", *amounts])
        header = ["", "from scratch", "no documents", "caught up", "documents", "% mentions"]
        return format_table(lines, header)


def run_transfer(
    study: Study,
    name: str,
    source: AttentiveClassifier,
    scratch: AttentiveClassifier,
    target: Corpora,
    test: Corpus,
    options: TrainingOptions,
    growth: float,
) -> None:
    """Trains `source` on ever more of `target` until it scores as well on `test` as `scratch`."""
    gold, mentions = all_labels(test), sum(document.labelled for document in target.train)
    predicted = scratch.label(test)
    study.keep_predictions(f"{name}, from scratch", test, predicted)
    goal = score(gold, predicted)["macro"]["f1"]
    for order in ("longest", "shortest"):
        ranked = sorted(target.train, key=lambda p: len(p.words), reverse=order == "longest")
        tries, needed = [], None
        for count in _counts(len(ranked), growth):
            chosen = replace(target, train=ranked[:count])
            model = source.transferred(chosen, ranked[0].domain, options.seed)
            if count:
                model.fit(chosen, options)
            predicted = model.label(test)
            reached = score(gold, predicted)["macro"]["f1"]
            share = sum(document.labelled for document in chosen.train) / mentions
            tries.append({"documents": count, "mentions": share, "macro_f1": reached})
            if reached >= goal:
                needed = tries[-1]
                break
        row = f"{name}, {order} first"
        study.keep_predictions(row, test, predicted)
        study.results.setdefault(row, []).append({"goal": goal, "needed": needed, "tries": tries})


def _counts(total: int, growth: float) -> Iterator[int]:
    count = 0
    while count < total:
        yield count
        count = max(count + 1, math.ceil(min(count * growth, total)) if count else 1)
    yield total
