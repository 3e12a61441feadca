"""Conditional logistic regression with a Gaussian prior."""

import numpy as np
import scipy

_MAX_STEPS = 30
_MAX_HALVINGS = 20
_CONVERGED = 1e-2  # twice the fall in the loss, in nats, that the next step promises
_NEGLIGIBLE = 1e-5
_LEAST_LOG = -30.0  # Smaller probabilities become denormal numbers, which are slow.


def fit_logit(
    design: np.ndarray | scipy.sparse.csr_matrix,
    labels: np.ndarray,
    prior: np.ndarray,
    penalty: float | np.ndarray,
    counts: np.ndarray | None = None,
    offsets: float | np.ndarray = 0.0,
) -> np.ndarray:
    """The most probable weights, by Newton's method.

    Args:
        design: Dense or sparse `[examples * choices, features]`, example by example.
        labels: The choice made in each example.
        prior: The mean of each weight's prior.
        penalty: Its precision.
        counts: How much each example counts; 1 by default.
        offsets: Added to each choice's logit.
    """
    design = design.astype(np.float32, copy=False)
    examples = len(labels)
    choices = design.shape[0] // examples
    counts = np.ones(examples) if counts is None else counts
    penalties, truth = np.broadcast_to(penalty, prior.shape), (np.arange(examples), labels)

    def evaluate(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = (design @ weights.astype(np.float32)).reshape(examples, choices)
        logs = scipy.special.log_softmax(logits.astype(np.float64) + offsets, axis=1)
        loss = penalties @ (weights - prior) ** 2 / 2 - counts @ logs[truth]
        return loss, np.exp(np.maximum(logs, _LEAST_LOG))

    def newton_step(weights: np.ndarray, chances: np.ndarray) -> tuple[np.ndarray, float]:
        errors = chances.copy()
        errors[truth] -= 1
        gradient = design.T @ _column(errors * counts[:, None]) + penalties * (weights - prior)
        # The step needs only a rough curvature, and most choices are too unlikely to add to it.
        owners, picks = np.nonzero(chances > _NEGLIGIBLE)
        likely, shares = design[owners * choices + picks], _column(chances[owners, picks])
        means = _dense(scipy.sparse.csr_matrix((shares, (owners, np.arange(len(owners))))) @ likely)
        roots = scipy.sparse.diags(_column(np.sqrt(shares * counts[owners])), format="csr") @ likely
        covariance = _dense(roots.T @ roots) - (means.T * counts) @ means
        step = np.linalg.solve(covariance + np.diag(penalties), gradient)
        return step, step @ gradient

    weights = prior.astype(np.float64)
    loss, chances = evaluate(weights)
    for _ in range(_MAX_STEPS):
        step, promised = newton_step(weights, chances)
        if promised < _CONVERGED:
            break
        for _ in range(_MAX_HALVINGS):
            trial, chances = evaluate(weights - step)
            if trial <= loss:
                break
            step /= 2
        weights, loss = weights - step, trial
    return weights


def _column(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32).ravel()


def _dense(matrix: np.ndarray | scipy.sparse.csr_matrix) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
