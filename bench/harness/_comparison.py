"""Checks that contenders agree, then times them in turns."""

import dataclasses
import functools
import itertools
from collections.abc import Callable

import numpy as np
import torch

from python_tests.backends import KernelLog
from temporal_fast import use_backend

from ._machine import GPU, peak_bytes, seconds_of, synchronize

# A quick contender repeats within its turn, so that most of its calls find warm caches.
TURN_SECONDS = 0.04
MOST_CALLS_A_TURN = 200
FEWEST_TURNS = 5
# A peer that takes over a second, and this many times as long as ours, gets the fewest turns.
OUTCLASSED = 20


@dataclasses.dataclass
class Contender:
    """A function of no arguments to time. A bare function stands for `Contender(function)`.

    Attributes:
        run: What is timed.
        result: Gives what is checked, if not `run`: for a step that changes its own weights, or
            a peer whose layout differs.
        same: False for a peer that computes a similar function, not the same one.
        backend: For ours, the argument of `use_backend`; its kernels must be seen to run. `None`
            where they cannot be seen, as in a CUDA graph or another process.
    """

    run: Callable
    result: Callable | None = None
    same: bool = True
    backend: str | None = "native"


def forward_only(function):
    return torch.no_grad()(function)


def forward_backward(function, inputs, gradient):
    """A contender that gives `function()` and the gradient of each input."""

    def run():
        out = function()
        return out.detach(), *torch.autograd.grad(out, inputs, gradient)

    return run


def captured(run):
    """`run` replayed as a CUDA graph, which leaves the kernels' time without the host's."""

    @functools.cache
    def capture():
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            run()
        with torch.cuda.graph(graph, stream=stream):
            return graph, run()

    def replay():
        graph, result = capture()
        graph.replay()
        return result

    return Contender(replay, backend=None)


def run_comparison(benchmark, ours, peers, tolerance, seconds, min_turns):
    """Give one row a contender. The first of `ours` is the one that pytest-benchmark records.

    Any other that raises or disagrees is not timed, and its row has an "error".
    """
    contenders = {
        name: item if isinstance(item, Contender) else Contender(item)
        for name, item in {**ours, **peers}.items()
    }
    backends = {name: contenders[name].backend if name in ours else None for name in contenders}
    errors = _check(contenders, backends, tolerance)
    timed = [name for name in contenders if name not in errors]

    def on_backend(name, measure):
        with use_backend(backends[name] or "auto"):
            return measure(contenders[name].run)

    # The check was the warm-up; this call measures memory and sets the number of turns.
    peaks, estimates = {}, {}
    for name in timed:
        peaks[name], estimates[name] = on_backend(name, _peak_and_seconds)
    calls = {
        name: min(max(int(TURN_SECONDS / estimate), 1), MOST_CALLS_A_TURN)
        for name, estimate in estimates.items()
    }
    first, *others = timed
    outclassed = {
        name for name in others if estimates[name] > max(1, OUTCLASSED * estimates[first])
    }
    turn_seconds = sum(calls[name] * estimates[name] for name in timed if name not in outclassed)
    turns = max(int(seconds / turn_seconds), min_turns, FEWEST_TURNS)

    samples = {name: [] for name in timed}
    rounds = itertools.count()

    def time_once(name):
        samples[name].append(on_backend(name, seconds_of))

    def time_the_others():
        turn, call = divmod(next(rounds), calls[first])
        for name in others:
            if call == 0 and (turn < FEWEST_TURNS or name not in outclassed):
                for _ in range(calls[name]):
                    time_once(name)

    benchmark.pedantic(lambda: time_once(first), setup=time_the_others, rounds=turns * calls[first])

    def outcome(name):
        if name in errors:
            return {"error": errors[name]}
        return {"calls": len(samples[name]), "peak_bytes": peaks[name], **_spread(samples[name])}

    return [
        {
            "name": name,
            "ours": name in ours,
            "same": contender.same,
            "backend": _implementation(backends[name]),
            **outcome(name),
        }
        for name, contender in contenders.items()
    ]


def _peak_and_seconds(run):
    times = []
    peak = peak_bytes(lambda: times.append(seconds_of(run)))
    return peak, times[0]


def _spread(samples):
    quantiles = np.quantile(samples, [0.2, 0.5, 0.8]).tolist()
    return dict(zip(("low", "seconds", "high"), quantiles, strict=True))


def _implementation(backend):
    if backend == "native":
        return "triton" if GPU else "cpp"
    return backend


def _check(contenders, backends, tolerance):
    """Compare each result with the first contender's, and give each failure's message."""
    first, *others = contenders
    expected = _result(contenders[first], backends[first])
    errors = {}
    for name in others:
        try:
            result = _result(contenders[name], backends[name])
            if contenders[name].same:
                _assert_agree(result, expected, tolerance)
        except Exception as error:
            errors[name] = f"{type(error).__name__}: {error}".splitlines()[0]
    return errors


def _result(contender, backend):
    compute = contender.result or contender.run
    if backend:
        with use_backend(backend), KernelLog() as log:
            result = compute()
        wanted = _implementation(backend)
        assert wanted in log.backends, f"no {wanted} kernel ran, only {log.backends}"
    else:
        result = compute()
    tensors = [tensor.clone() for tensor in _tensors(result)]
    if contender.result:
        with use_backend(backend or "auto"):
            contender.run()
    synchronize()
    return tensors


def _tensors(result):
    if isinstance(result, dict):
        result = [result[key] for key in sorted(result)]
    if isinstance(result, (list, tuple)):
        return [tensor for item in result for tensor in _tensors(item)]
    if isinstance(result, (torch.Tensor, np.ndarray, int, float)):
        return [torch.as_tensor(result).detach()]
    return []


def _assert_agree(result, expected, tolerance):
    assert expected, "nothing to compare with: return tensors, or set same=False"
    assert [t.shape for t in result] == [t.shape for t in expected], "the shapes differ"
    for index, (theirs, ours) in enumerate(zip(result, expected, strict=True)):
        ours = ours.float()
        difference, size = (theirs.to(ours) - ours).norm(), ours.norm()
        assert difference <= tolerance * size, (
            f"result {index} is {difference:.3g} away from ours, whose norm is {size:.3g}"
        )
