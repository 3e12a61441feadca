"""What each process of `test_distributed` runs. One launch serves all its tests, to save time."""

import contextlib
import json
import sys
import warnings
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import distributed

from temporal_fast import Document, InputError
from temporal_fast._io.processes import world
from temporal_fast._models.checkpoint import checkpoint_folder
from temporal_fast.dating._members.networks import NetworkConfig, TrainingData
from temporal_fast.dating._members.networks.member import NetworkMember
from temporal_fast.dating._members.networks.training import soft_cross_entropy
from temporal_fast.text import LINK_LABELS, Event, Link, Time
from temporal_fast.training import Hook, ModelFormat, TrainingOptions, fit, run_job

from . import toy

# Odd documents have no links, and the second process takes every second index of a batch. So its
# batch has no temporal edges; then is smaller than the first's; then is empty.
GRAPH_BATCHES = [[0, 1, 2, 3], [4, 6, 5, 2, 0], [6], [1, 0]]


class Interrupt(Hook):
    def before_step(self, state):
        if state.step == 13:
            raise KeyboardInterrupt


def random_document(rng, linked):
    length = int(rng.integers(8, 20))
    spans = [(3 * index, 3 * index + 2) for index in range(length)]
    pairs = [(1, 0), (2, 0), (3, 0), (1, 2), (3, 4), (4, 0)] if linked else []
    return Document(
        " ".join(f"w{word}" for word in rng.integers(10, size=length)),
        spans=spans,
        tags=["NN"] * length,
        heads=[-1, *(int(rng.integers(index)) for index in range(1, length))],
        events=[Event(*span) for span in spans[:3]] if linked else [],
        times=[Time(*spans[5])] if linked else [],
        links=[Link(*pair, LINK_LABELS[rng.integers(5)]) for pair in pairs],
    )


def oe_gcn_gradients():
    """Every gradient at every step, the history, and the number of links in each local batch."""
    rng = np.random.default_rng(0)
    documents = [random_document(rng, index % 2 == 0) for index in range(8)]
    data = TrainingData(documents, np.arange(8) % 3, [], [], [2000, 2001, 2002])
    config = NetworkConfig(width=8, embedding_size=8, dropout=0, word_dropout=0, profiles=False)
    member = NetworkMember.create("oe-gcn", config, data)
    network = member.network
    gradients, links = {}, []

    class Record(Hook):
        def after_backward(self, state):
            for name, parameter in network.named_parameters():
                gradients[f"{state.step} {name}"] = parameter.grad.clone()

    def collate(indices):
        links.append(sum(len(documents[index].links) for index in indices))
        return member.training_batch(data, indices)

    history = fit(
        network,
        batches=lambda seed, epoch: GRAPH_BATCHES,
        collate=collate,
        loss=soft_cross_entropy,
        optimizer=lambda model: torch.optim.SGD(model.parameters(), 0.1),
        hooks=[Record()],
        options=TrainingOptions(epochs=1, device="cpu", progress=False),
    )
    return gradients, history.epochs[0]["loss"], links


def counted_loss_weights():
    """Trains on a mean over only some examples, of which a process may have none."""

    def loss(model, batch):
        counted = batch[0][:, 2] > 0.5
        losses = torch.nn.functional.cross_entropy(model(batch[0]), batch[1], reduction="none")
        return (losses * counted).sum() / counted.sum().clamp(min=1), counted.sum()

    model = toy.make_model(dropout=0)
    return toy.train(model, epochs=2, arguments={"loss": loss, "validate": None})[0].state_dict()


def resumed_training(folder):
    options = {"average_decay": 0.9, "checkpoint_seconds": 0}
    with contextlib.suppress(KeyboardInterrupt), checkpoint_folder(folder) as checkpoints:
        toy.train(checkpoints=checkpoints, arguments={"hooks": [Interrupt()]}, **options)
    with checkpoint_folder(folder, resume=True) as checkpoints:
        model, _ = toy.train(checkpoints=checkpoints, resume=True, **options)
        ModelFormat("toy").save(folder, {}, model.state_dict())
    return toy.same_weights(model, toy.train(**options)[0])


def sharded_jobs(folder, rank):
    """The documents that this process handled in a whole job, and the errors of two others."""
    handled, errors = [], []

    def process(chunk):
        if any(document.text == "bad" for document in chunk):
            raise InputError("too long")
        handled.extend(int(document.id) for document in chunk)
        return [f"{document.id}\n" for document in chunk]

    def run(name, bad=None, count=300, **options):
        documents = (Document("bad" if i == bad else "text", id=str(i)) for i in range(count))
        try:
            run_job(documents, process, folder / name, **options)
        except InputError as error:
            errors.append(str(error))

    run("whole.txt")
    handled_in_whole = list(handled)
    run("resumed.txt", bad=100)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        run("resumed.txt", bad=100, on_error="skip", resume=True)
    run("unequal.txt", count=40 + rank)
    return handled_in_whole, errors


def in_a_users_group(folder):
    """Whether training gives the same weights in a group of torch's defaults, with workers."""
    expected, (rank, size) = toy.train(epochs=2)[0], world()
    distributed.destroy_process_group()
    distributed.init_process_group(
        init_method=(folder / "group").as_uri(), rank=rank, world_size=size
    )
    model = toy.train(epochs=2, workers=1, checkpoints=folder / "in a group")[0]
    return distributed.is_initialized() and toy.same_weights(model, expected)


def main(folder):
    rank = world()[0]
    gradients, loss, links = oe_gcn_gradients()
    safetensors.torch.save_file(gradients, folder / f"gradients-{rank}")
    safetensors.torch.save_file(counted_loss_weights(), folder / f"weights-{rank}")
    same = resumed_training(folder / "model")
    handled, errors = sharded_jobs(folder, rank)
    found = {"loss": loss, "links": links, "same": same, "handled": handled, "errors": errors}
    found["same in a group of one's own"] = in_a_users_group(folder)
    (folder / f"{rank}.json").write_text(json.dumps(found))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
