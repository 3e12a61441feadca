import errno
import os
import shutil
import signal
from pathlib import Path

import pytest
import safetensors.torch
import torch

from temporal_fast import InputError
from temporal_fast._models.checkpoint import checkpoint_folder
from temporal_fast.training import DoubleBatch, Hook

from . import toy
from .launching import started, wait_until

FIXTURE = Path(__file__).parent / "fixtures" / "checkpoint-v1"
FULL_RECIPE = {"schedule": "cosine", "warmup": 0.1, "average_decay": 0.9, "clip_norm": 1.0}


class Interrupt(Hook):
    def __init__(self, step):
        self.step = step

    def after_backward(self, state):
        if state.step == self.step:
            raise KeyboardInterrupt


def interrupted(folder, step, hooks=(), **options):
    with pytest.raises(KeyboardInterrupt):
        toy.train(checkpoints=folder, arguments={"hooks": [Interrupt(step), *hooks]}, **options)
    return folder / "model.safetensors"


@pytest.mark.parametrize("step", [3, 8, 21])
@pytest.mark.parametrize("seconds", [0, 600])
@pytest.mark.slow
def test_a_resumed_run_ends_with_the_bits_of_an_unbroken_one(tmp_path, step, seconds):
    options = {**FULL_RECIPE, "checkpoint_seconds": seconds}
    expected, expected_history = toy.train(**options)
    interrupted(tmp_path, step, **options)
    steps = []
    arguments = {"loss": lambda *given: steps.append(1) or toy.loss(*given)}
    model, history = toy.train(checkpoints=tmp_path, resume=True, arguments=arguments, **options)
    assert toy.same_weights(model, expected) and history == expected_history
    assert len(steps) == 32 - (step if seconds == 0 else step // 8 * 8)


KILLED_RUN = """
import sys
from python_tests.training import toy

def loss(model, batch, steps=iter(range(1, 99))):
    if next(steps) == 32:
        sys.stdin.read()  # So that the run cannot end before it is killed.
    return toy.loss(model, batch)

toy.train(checkpoints=sys.argv[1], checkpoint_seconds=0, arguments={"loss": loss})
"""


@pytest.mark.slow
def test_a_run_killed_while_it_saves_at_every_step_resumes_exactly(tmp_path):
    with started("-c", KILLED_RUN, tmp_path) as process:
        wait_until((tmp_path / "model.safetensors").exists, process)
        process.kill()
        assert process.wait() == -signal.SIGKILL
    blank = toy.make_model()
    torch.nn.init.zeros_(blank[0].weight)
    assert toy.same_weights(toy.train(blank, checkpoints=tmp_path, resume=True)[0], toy.train()[0])


def test_the_doubled_batch_is_resumed(tmp_path):
    options = {"epochs": 30, "patience": None, "learning_rate": 0.5}
    sizes = []

    class Watch(Hook):
        def before_step(self, state):
            sizes.append(state.batch_scale)

    expected, history = toy.train(arguments={"hooks": [DoubleBatch(), Watch()]}, **options)
    interrupted(tmp_path, sizes.index(4) + 1, [DoubleBatch()], **options)
    arguments = {"hooks": [DoubleBatch()]}
    model, resumed = toy.train(checkpoints=tmp_path, resume=True, arguments=arguments, **options)
    assert toy.same_weights(model, expected) and resumed == history


def test_a_finished_run_is_not_trained_again(tmp_path):
    expected, _ = toy.train(checkpoints=tmp_path)
    model, _ = toy.train(checkpoints=tmp_path, resume=True, arguments={"loss": None})
    assert toy.same_weights(model, expected)
    with pytest.raises(InputError, match="a checkpoint exists"):
        toy.train(checkpoints=tmp_path)


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ({"learning_rate": 0.1}, "learning_rate"),
        ({"arguments": {"data_key": "other"}}, "training data"),
        ({"arguments": {"batches": lambda seed, epoch: [[0]]}}, "training data"),
        ({"model": torch.nn.Linear(4, 2)}, "model"),
    ],
)
def test_another_run_is_not_resumed(tmp_path, change, name):
    interrupted(tmp_path, 9)
    with pytest.raises(InputError, match=f"cannot resume, because of a change in {name} "):
        toy.train(checkpoints=tmp_path, resume=True, **change)


def with_header(**header):
    return lambda data: safetensors.torch.save({"x": torch.zeros(1)}, header)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-10], "truncated or damaged"),
        (lambda data: b"", "truncated or damaged"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "truncated or damaged"),
        (with_header(format="pt"), "not a temporal_fast checkpoint"),
        (with_header(format="temporal_fast.checkpoint", format_version="2"), "newer format"),
    ],
)
def test_a_bad_checkpoint_is_named(tmp_path, damage, message):
    path = interrupted(tmp_path, 9)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        toy.train(checkpoints=tmp_path, resume=True)


def test_a_full_disk_leaves_the_last_checkpoint(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    path = interrupted(tmp_path, 9)
    good = path.read_bytes()
    with monkeypatch.context() as patch, pytest.raises(InputError, match="No space"):
        patch.setattr(os, "fsync", full)
        toy.train(checkpoints=tmp_path, resume=True)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == good


def test_weights_that_are_not_finite_are_never_saved(tmp_path):
    class Poison(Hook):
        def after_backward(self, state):
            if state.step == 15:
                state.model[0].weight.grad.fill_(float("nan"))

    with pytest.raises(InputError, match=r"the weight 0\.weight is not finite"):
        toy.train(checkpoints=tmp_path, arguments={"hooks": [Poison()]})
    assert toy.same_weights(toy.train(checkpoints=tmp_path, resume=True)[0], toy.train()[0])


def test_a_version_1_checkpoint_resumes(tmp_path):
    # The fixture is this run after its first epoch, which alone saw the initial weights.
    shutil.copytree(FIXTURE, tmp_path / "run")
    arguments = {"batches": lambda seed, epoch: torch.arange(48).view(8, 6).tolist()}
    options = {"arguments": arguments, **FULL_RECIPE}
    blank = toy.make_model(dropout=0)
    torch.nn.init.zeros_(blank[0].weight)
    model, _ = toy.train(blank, checkpoints=tmp_path / "run", resume=True, **options)
    expected, _ = toy.train(toy.make_model(dropout=0), **options)
    torch.testing.assert_close(model.state_dict(), expected.state_dict(), atol=1e-4, rtol=0)


def test_the_checkpoint_folder_lasts_until_the_run_ends(tmp_path):
    output = tmp_path / "model"
    with pytest.raises(InputError), checkpoint_folder(output) as folder:
        raise InputError("before any checkpoint")
    assert not folder.exists()
    with pytest.raises(KeyboardInterrupt), checkpoint_folder(output) as folder:
        toy.train(checkpoints=folder, arguments={"hooks": [Interrupt(9)]})
    with pytest.raises(InputError, match="unfinished run"), checkpoint_folder(output):
        pass
    with pytest.raises(KeyboardInterrupt), checkpoint_folder(output, resume=True, overwrite=True):
        assert os.listdir(folder) == ["model.safetensors"]
        raise KeyboardInterrupt
    with checkpoint_folder(output, overwrite=True):
        assert os.listdir(folder) == []
    assert os.listdir(tmp_path) == []


def test_an_output_in_the_way_is_refused_before_training(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="already exists"), checkpoint_folder(tmp_path):
        pass
