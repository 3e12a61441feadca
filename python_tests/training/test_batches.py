"""Workers build the batches that the loop would have built, and leave nothing behind."""

import contextlib
import multiprocessing
import os

import joblib
import pytest
import torch

from temporal_fast import InputError, ops
from temporal_fast.training import DoubleBatch, Hook, TrainingOptions
from temporal_fast.training._loop.batches import Order, built_ahead, take

from . import toy

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


def noisy(indices):
    return toy.X[indices] + torch.randn(len(indices), 4), toy.Y[indices]


def trained(hooks=(), **options):
    arguments = {"collate": noisy, "hooks": [DoubleBatch(1), *hooks]}
    return toy.train(arguments=arguments, epochs=3, **options)[0]


def all_batches(collate, count, workers, first_here=0):
    orders = [Order([index], index) for index in range(count)]
    ahead = built_ahead(orders, collate, workers, first_here)
    return [take(order, built, collate) for order, built in zip(orders, ahead, strict=True)]


def test_workers_give_the_same_weights_also_after_resuming(tmp_path):
    class Interrupt(Hook):
        def before_step(self, state):
            if state.step == 5:
                raise KeyboardInterrupt

    expected, saving = trained(), {"checkpoints": tmp_path, "checkpoint_seconds": 0}
    assert toy.same_weights(trained(workers=2), expected)
    with contextlib.suppress(KeyboardInterrupt):
        trained([Interrupt()], workers=2, **saving)
    assert not multiprocessing.active_children()
    assert toy.same_weights(trained(workers=1, resume=True, **saving), expected)


def test_workers_start_after_the_first_batches_and_inherit_what_those_taught():
    seen = []

    def collate(indices):
        seen.extend(indices)
        return os.getpid(), seen[:2]

    makers, lessons = zip(*all_batches(collate, 6, workers=2, first_here=2), strict=True)
    assert set(makers[:2]) == {os.getpid()} and len(set(makers)) == 3
    assert seen == [0, 1] and lessons[2:] == ([0, 1],) * 4


def test_every_kind_of_tensor_arrives_whole():
    batch = {
        "half": torch.randn(3, 5).bfloat16().T,
        "mask": torch.tensor([True, False]),
        "scalar": torch.tensor(3),
        "empty": torch.zeros(0, 4),
        "repeated": torch.ones(1).expand(3),
        "sparse": torch.eye(2).to_sparse(),
    }
    graph = ops.EdgeGraph(torch.tensor([[0, 1], [1, 1]]), None, 2)
    ((found, found_graph),) = all_batches(lambda _: (batch, graph), 1, workers=1)
    torch.testing.assert_close(found, batch, atol=0, rtol=0)
    assert torch.equal(found_graph.edge_index, graph.edge_index)


@pytest.mark.parametrize(("kind", "text"), [(InputError, "^too long$"), (ValueError, "too long")])
def test_an_error_in_a_worker_is_raised(kind, text):
    def collate(indices):
        raise kind("too long")

    with pytest.raises(kind, match=text):
        toy.train(arguments={"collate": collate}, workers=1)


def test_automatic_workers_serve_only_a_gpu_and_share_the_cores(monkeypatch):
    options = TrainingOptions(workers="auto")
    monkeypatch.setattr(joblib, "cpu_count", lambda: 12)
    assert [options.worker_count(torch.device(name)) for name in ("cpu", "cuda")] == [0, 4]
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "4")
    assert options.worker_count(torch.device("cuda")) == 2
    for workers in (-1, "many", 1.5):
        with pytest.raises(InputError, match="workers must be"):
            TrainingOptions(workers=workers)
