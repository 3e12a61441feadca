"""Made-up news in which each year has a few stories of its own."""

from pathlib import Path

import numpy as np

from temporal_fast import AD3, Document

EXAMPLES = Path(__file__).parents[2] / "examples"
YEARS = (2001, 2002, 2003, 2007)
TEXT_MEMBERS = ("lexical", "passages", "calendar")
SMALL_NETWORKS = {"width": 8, "embedding_size": 8}
_VERBS = ("opened", "closed", "praised", "visited", "funded", "inspected")
_NOUNS = ("bridge", "harbour", "school", "railway", "market", "museum")


def place(year, story):
    return f"Place{year % 1000}x{story}"


def news(year, rng):
    return " ".join(
        f"The council of {place(year, rng.integers(3))} {rng.choice(_VERBS)} the "
        f"{rng.choice(_NOUNS)} that had {rng.choice(_VERBS)} a {rng.choice(_NOUNS)}."
        for _ in range(3)
    )


def documents(per_year, years=YEARS, seed=0):
    rng = np.random.default_rng([seed, *years])
    return [Document(news(year, rng), year=year) for year in years for _ in range(per_year)]


def train(train, valid=None, members=TEXT_MEMBERS, **options):
    options = {"network": SMALL_NETWORKS, "epochs": 2, "progress": False, **options}
    return AD3.train_on(train, valid, members=members, device="cpu", **options)


def chances(predictions):
    return np.array([list(prediction.probabilities.values()) for prediction in predictions])


def accuracy(dater, dated):
    return dater.evaluate(dated, progress=False)["accuracy"]
