"""Python threads, forked data-loader workers and DDP."""

import copy
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.distributed as dist
from torch.testing import assert_close

from temporal_fast import ops, use_backend

from . import cases
from .checking import CPP, as_tuple, assert_same_bits, evaluate, output_gradients
from .model import EveryLayer, batch, step


@pytest.mark.cpp
@pytest.mark.parametrize("name", cases.OPS)
def test_python_threads_do_not_disturb_each_other(name, threads):
    threads(2)
    work = [cases.large(name), cases.large(name), cases.OPS[name](), cases.large(name)]
    gradients = [output_gradients(case, torch.float32) for case in work]
    together = threading.Barrier(len(work), timeout=120)

    def compute(case, gradients):
        with use_backend("native"):
            return evaluate(case.ours, case, case.arguments, gradients)

    def repeat(case, gradients):
        torch.set_num_threads(2)
        together.wait()
        return [compute(case, gradients) for _ in range(4)]

    expected = list(map(compute, work, gradients))
    with ThreadPoolExecutor(len(work)) as pool:
        for alone, repeats in zip(expected, pool.map(repeat, work, gradients), strict=True):
            for results in repeats:
                assert_same_bits(alone, results)


@pytest.mark.cpp
def test_the_choice_of_backend_belongs_to_its_thread():
    def backend():
        return ops.backend_report()["ops"]["bilstm"]["cpu"]["backend"]

    with use_backend("reference"), ThreadPoolExecutor(1) as pool:
        assert (backend(), pool.submit(backend).result()) == ("reference", "cpp")


@pytest.mark.skipif(sys.platform != "linux", reason="forking is unsafe elsewhere")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_workers_run_the_ops_after_the_parent_used_its_threads(threads):
    """A thread pool does not survive a fork, so a kernel that kept one would hang here."""
    threads(2)
    work = [cases.large(name) for name in cases.OPS]

    def compute(index):
        case = work[index]
        with CPP.running(case.kernels):
            return as_tuple(case.ours(**case.arguments))[0], ops.EdgeGraph(*edges, 9, 2)

    edges = cases.random_edges(30, 9, 9, 2)
    expected = [compute(index)[0] for index in range(len(work))]
    loader = torch.utils.data.DataLoader(
        range(len(work)),
        batch_size=None,
        collate_fn=compute,
        num_workers=2,
        multiprocessing_context="fork",
        timeout=120,
    )
    outputs, graphs = zip(*loader, strict=True)
    assert_close(list(outputs), expected)
    assert torch.equal(graphs[-1].edge_index, edges[0])


def train_one_rank(rank, folder, model, batches):
    torch.set_num_threads(1)
    dist.init_process_group("gloo", (folder / "store").as_uri(), world_size=2, rank=rank)
    parallel = torch.nn.parallel.DistributedDataParallel(copy.deepcopy(model))
    with use_backend("native"):
        # DDP reports a parameter that got no gradient only at the step after.
        for _ in range(2):
            _, *gradients = step(parallel, batches[rank])
    torch.save(gradients, folder / f"{rank}.pt")
    dist.destroy_process_group()


@pytest.mark.slow
def test_ddp_averages_gradients_when_one_rank_has_no_edges(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
    model, batches = EveryLayer(), [batch((4, 9, 2), 20, "prepared"), batch((5, 3), 0)]
    torch.multiprocessing.spawn(train_one_rank, (tmp_path, model, batches), nprocs=2)
    first, second = (step(model, arguments)[1:] for arguments in batches)
    expected = [(a + b) / 2 for a, b in zip(first, second, strict=True)]
    for rank in range(2):
        assert_close(torch.load(tmp_path / f"{rank}.pt"), expected)
