import json
from unittest import mock

import pytest
import safetensors.torch
import torch

from temporal_fast._io import processes
from temporal_fast.training import ModelFormat

from . import two_processes
from .launching import torchrun

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("two_processes")
    result = torchrun(two_processes.__name__, folder)
    assert result.returncode == 0, result.stderr
    return folder


@pytest.fixture(scope="module")
def ranks(folder):
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in range(2)]


def test_oe_gcn_gradients_equal_those_of_one_process(folder, ranks):
    expected, loss, _ = two_processes.oe_gcn_gradients()
    assert ranks[1]["links"] == [0, 12, 6] and ranks[0]["links"] == [12, 12, 6, 0]
    assert expected["0 temporal.0.weight"].norm() > 1e-4
    for rank in range(2):
        found = safetensors.torch.load_file(folder / f"gradients-{rank}")
        assert found.keys() == expected.keys()
        for name, gradient in expected.items():
            assert (found[name] - gradient).norm() <= 1e-4 * gradient.norm() + 1e-9, name
        assert ranks[rank]["loss"] == pytest.approx(loss, rel=1e-6)


def test_a_mean_over_some_examples_trains_as_in_one_process(folder):
    expected = dict(two_processes.counted_loss_weights())
    for rank in range(2):
        found = safetensors.torch.load_file(folder / f"weights-{rank}")
        torch.testing.assert_close(found, expected, atol=1e-5, rtol=0)


def test_two_processes_resume_exactly_and_save_one_model(folder, ranks):
    assert ranks[0]["same"] and ranks[1]["same"]
    assert "0.weight" in ModelFormat("toy").load(folder / "model").tensors
    assert not (folder / "model.checkpoints").exists()


def test_fit_works_in_a_group_that_the_user_made(ranks):
    assert all(rank["same in a group of one's own"] for rank in ranks)


@pytest.mark.parametrize(("gpus", "backend"), [(1, "gloo"), (2, "cpu:gloo,cuda:nccl")])
def test_processes_that_share_a_gpu_do_without_nccl(gpus, backend, monkeypatch):
    for name, value in {"RANK": "0", "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setattr(torch.distributed, "is_nccl_available", lambda: True)
    with mock.patch.object(torch.distributed, "init_process_group") as join:
        assert processes.join_processes()
    assert join.call_args.args == (backend,)


def test_each_document_is_handled_once_and_written_in_order(folder, ranks):
    assert ranks[0]["handled"] and ranks[1]["handled"]
    assert sorted(ranks[0]["handled"] + ranks[1]["handled"]) == list(range(300))
    assert (folder / "whole.txt").read_text().split() == [str(i) for i in range(300)]


def test_an_error_in_one_process_stops_both_and_the_job_resumes(folder, ranks):
    assert ranks[0]["errors"] == ranks[1]["errors"]
    assert ranks[0]["errors"][0] == "100: too long"
    assert "read different documents" in ranks[0]["errors"][1]
    assert (folder / "resumed.txt").read_text().split() == [str(i) for i in range(300) if i != 100]
