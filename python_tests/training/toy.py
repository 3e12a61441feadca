"""A small classifier with dropout, and its data, for the tests of the loop."""

import numpy as np
import torch
from torch.nn import functional

from temporal_fast.training import TrainingOptions, fit

_rng = np.random.default_rng(0)
X = torch.tensor(_rng.normal(size=(60, 4)), dtype=torch.float32)
Y = (X[:, 0] + X[:, 1] > 0).long()


def make_model(dropout=0.2):
    torch.manual_seed(1)
    hidden = [torch.nn.Linear(4, 6), torch.nn.Tanh(), torch.nn.Dropout(dropout)]
    return torch.nn.Sequential(*hidden, torch.nn.Linear(6, 2))


def batches(seed, epoch):
    return np.random.default_rng([seed, epoch]).permutation(48).reshape(8, 6).tolist()


def loss(model, batch):
    return functional.cross_entropy(model(batch[0]), batch[1])


def validate(model):
    return -loss(model, (X[48:], Y[48:]))


def train(model=None, *, arguments=None, **options):
    """Returns the trained model and its history. `arguments` replace those given to `fit`."""
    model = make_model() if model is None else model
    options = {"epochs": 4, "learning_rate": 0.05, "progress": False, "device": "cpu", **options}
    given = {"batches": batches, "collate": lambda i: (X[i], Y[i]), "loss": loss}
    given = {**given, "validate": validate, **(arguments or {})}
    return model, fit(model, options=TrainingOptions(**options), **given)


def same_weights(first, second):
    pairs = zip(first.state_dict().values(), second.state_dict().values(), strict=True)
    return all(torch.equal(a, b) for a, b in pairs)
