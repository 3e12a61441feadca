import copy
import dataclasses
from types import SimpleNamespace
from typing import NamedTuple

import pytest
import torch

from temporal_fast import InputError, TemporalFastWarning
from temporal_fast.training import DoubleBatch, Hook, TrainingOptions, choose_device, to_device
from temporal_fast.training._loop.gradients import batch_signature

from . import toy


def scripted(*scores):
    """A validation that returns `scores` in turn, and the models that it was shown."""
    seen = []

    def validate(model):
        assert not model.training and not torch.is_grad_enabled()
        seen.append(copy.deepcopy(model))
        return scores[len(seen) - 1]

    return validate, seen


def test_steps_equal_a_loop_written_by_hand():
    model, expected = toy.make_model(dropout=0), toy.make_model(dropout=0)
    _, history = toy.train(model, epochs=2, weight_decay=0.01, arguments={"validate": None})
    optimizer = torch.optim.Adam(expected.parameters(), 0.05, weight_decay=0.01)
    losses = []
    for indices in toy.batches(0, 0) + toy.batches(0, 1):
        optimizer.zero_grad()
        losses.append(toy.loss(expected, (toy.X[indices], toy.Y[indices])))
        losses[-1].backward()
        optimizer.step()
    torch.testing.assert_close(model.state_dict(), expected.state_dict())
    assert history.epochs[1]["loss"] == pytest.approx(sum(losses[8:]).item() / 8, rel=1e-5)
    assert (history.best_epoch, history.best_score, model.training) == (2, None, False)


def test_the_seed_alone_decides_and_the_callers_generator_is_untouched():
    model = toy.make_model()
    before = torch.manual_seed(99).get_state()
    toy.train(model)
    assert torch.equal(torch.get_rng_state(), before)
    assert toy.same_weights(model, toy.train()[0])
    assert not toy.same_weights(model, toy.train(seed=1)[0])


def test_early_stopping_keeps_the_best_weights():
    validate, seen = scripted(0.1, 0.5, 0.4, 0.5, 0.9)
    model, history = toy.train(epochs=9, patience=2, arguments={"validate": validate})
    assert [epoch["score"] for epoch in history.epochs] == [0.1, 0.5, 0.4, 0.5]
    assert (history.best_epoch, history.best_score) == (2, 0.5)
    assert toy.same_weights(model, seen[1]) and not toy.same_weights(model, seen[3])


def test_the_first_figure_is_the_score_and_progress_goes_to_standard_error(capsys):
    validate, _ = scripted({"f1": 0.5, "error": 1.0}, {"f1": 0.25, "error": 2.0})
    _, history = toy.train(epochs=2, progress=True, arguments={"validate": validate, "name": "toy"})
    assert history.best_epoch == 1 and history.epochs[1]["error"] == 2.0
    out, err = capsys.readouterr()
    assert out == "" and "toy epoch 1:" in err and "f1 0.5000, error 1.0000 (best)" in err


def test_the_batch_doubles_at_each_fall_and_the_fourth_stops():
    sizes = []
    arguments = {
        "validate": scripted(0.5, 0.4, 0.6, 0.6, 0.5, 0.55, 0.1, 0.9)[0],
        "collate": lambda i: sizes.append(len(i)) or (toy.X[i], toy.Y[i]),
        "hooks": [DoubleBatch()],
    }
    _, history = toy.train(epochs=20, patience=None, arguments=arguments)
    assert sizes == [6] * 16 + [12] * 12 + [24] * 2 + [48]
    assert (len(history.epochs), history.best_epoch) == (7, 3)


def test_the_learning_rate_warms_up_and_falls():
    rates = []

    class Watch(Hook):
        def before_step(self, state):
            rates.append(state.optimizer.param_groups[0]["lr"])

    toy.train(epochs=1, schedule="linear", warmup=0.25, arguments={"hooks": [Watch()]})
    factors = [1 / 4, 3 / 4, 11 / 12, 9 / 12, 7 / 12, 5 / 12, 3 / 12, 1 / 12]
    assert rates == pytest.approx([0.05 * factor for factor in factors])


def one_weight(**options):
    """Trains a weight whose gradient is always 10, from 0, by plain descent at rate 1."""
    model = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(model.weight)
    arguments = {
        "batches": lambda seed, epoch: [[0]],
        "loss": lambda model, batch: 10 * model.weight.sum(),
        "optimizer": lambda model: torch.optim.SGD(model.parameters(), 1.0),
        "validate": None,
    }
    return toy.train(model, arguments=arguments, **options)[0].weight.item()


def test_gradients_are_clipped():
    assert one_weight(epochs=3) == -30
    assert one_weight(epochs=3, clip_norm=2.0) == pytest.approx(-6)


def test_the_average_is_kept_while_training_goes_on_from_the_live_weights():
    average = 0.0
    for decay, weight in [(1 / 10, -10), (2 / 11, -20), (0.2, -30)]:
        average = decay * average + (1 - decay) * weight
    assert one_weight(epochs=3, average_decay=0.2) == pytest.approx(average)


@pytest.mark.parametrize("value", ["nan", "inf"])
def test_a_loss_that_is_not_finite_stops_training(value):
    factors = iter([1.0] * 10 + [float(value)])
    arguments = {"loss": lambda model, batch: toy.loss(model, batch) * next(factors)}
    with pytest.raises(InputError, match=f"the loss is {value} after batch 3 of epoch 2"):
        toy.train(arguments=arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"batches": lambda seed, epoch: []}, "nothing to train on"),
        ({"validate": lambda model: float("nan")}, "validation score is nan"),
    ],
)
def test_runs_that_cannot_work_say_why(arguments, message):
    with pytest.raises(InputError, match=message):
        toy.train(arguments=arguments)


@pytest.mark.parametrize(
    "option", [{"epochs": 0}, {"learning_rate": float("nan")}, {"schedule": "step"}, {"seed": -1}]
)
def test_a_bad_option_is_named(option):
    with pytest.raises(InputError, match=f"{next(iter(option))} must be"):
        TrainingOptions(**option)


def test_devices(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device() == choose_device("auto") == torch.device("cpu")
    with pytest.raises(InputError, match="sees no GPU"):
        choose_device("cuda")
    with pytest.raises(InputError, match="unknown device 'gpu'"):
        choose_device("gpu")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("LOCAL_RANK", "1")
    monkeypatch.setattr(
        torch.cuda, "get_device_properties", lambda _: SimpleNamespace(major=7, minor=5)
    )
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75"])
    with pytest.warns(TemporalFastWarning, match="plain PyTorch.*compute capability 8.0"):
        assert choose_device() == torch.device("cuda", 1)
    monkeypatch.setenv("LOCAL_RANK", "4")
    with pytest.warns(TemporalFastWarning):
        assert choose_device() == torch.device("cuda", 0)
    monkeypatch.setattr(torch.mps, "is_available", lambda: True)
    with pytest.warns(TemporalFastWarning, match="no kernels for mps"):
        assert choose_device("mps") == torch.device("mps")
    with pytest.raises(InputError, match="sees 2 GPU"):
        choose_device("cuda:2")


@pytest.mark.parametrize(
    ("capability", "runs"),
    [(70, False), (75, True), (89, True), (90, True), (103, False), (130, True)],
)
def test_auto_takes_only_a_gpu_that_torch_has_code_for(monkeypatch, recwarn, capability, runs):
    gpu = SimpleNamespace(major=capability // 10, minor=capability % 10)
    built = ["sm_75", "sm_80", "sm_90a", "sm_100a", "compute_120"]
    answers = {"is_available": True, "device_count": 1, "current_device": 0}
    for name, answer in {**answers, "get_device_properties": gpu, "get_arch_list": built}.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    assert choose_device().type == ("cuda" if runs else "cpu")
    if not runs:
        assert "using the CPU" in str(recwarn.pop(TemporalFastWarning).message)
        with pytest.raises(InputError, match=f"capability, {gpu.major}.{gpu.minor}"):
            choose_device("cuda")


class Pair(NamedTuple):
    words: torch.Tensor
    count: int


@dataclasses.dataclass(frozen=True)
class Batch:
    pair: Pair
    rest: dict


def nested_batch(length=3, count=2):
    return Batch(Pair(torch.rand(length), count), {"labels": [torch.rand(2)], "none": None})


def test_nested_batches_move_whole():
    batch = nested_batch()
    moved = to_device(batch, torch.device("meta"))
    assert moved.pair.words.is_meta and moved.rest["labels"][0].is_meta and moved.pair.count == 2
    assert batch.pair.words.is_cpu


def test_batches_share_a_graph_only_if_just_their_values_differ():
    batch = nested_batch()
    signature, tensors = batch_signature(batch)
    assert tensors[0] is batch.pair.words and tensors[1] is batch.rest["labels"][0]
    assert signature == batch_signature(nested_batch())[0]
    assert signature != batch_signature(nested_batch(length=4))[0]
    assert signature != batch_signature(nested_batch(count=3))[0]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("cuda_graphs", [False, True])
def test_training_on_a_gpu_follows_the_cpu_without_waiting_within_a_step(cuda_graphs):
    class ForbidWaiting(Hook):
        def before_step(self, state):
            torch.cuda.set_sync_debug_mode("error" if state.step >= 2 else "default")

        def after_backward(self, state):
            torch.cuda.set_sync_debug_mode("default")

    model, expected = toy.make_model(dropout=0), toy.make_model(dropout=0)
    toy.train(expected, arguments={"validate": None})
    arguments = {"validate": None, "hooks": [ForbidWaiting()]}
    options = {"device": "cuda", "mixed_precision": False, "cuda_graphs": cuda_graphs}
    toy.train(model, arguments=arguments, **options)
    torch.testing.assert_close(model.cpu().state_dict(), expected.state_dict(), atol=1e-4, rtol=0)
