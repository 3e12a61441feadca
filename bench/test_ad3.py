"""The whole of AD3 against the same model in plain PyTorch."""

import re
from collections import Counter
from functools import partial

import pytest
import torch

from temporal_fast import AD3, Document
from temporal_fast.dating._members.networks import PAPER_CONFIG
from temporal_fast.dating._members.networks.batches.padding import Buckets
from temporal_fast.dating._members.networks.training import adam as our_adam
from temporal_fast.dating._members.networks.training import (
    soft_cross_entropy,
    training_batch,
)
from temporal_fast.training import TrainingOptions, fit, to_device
from temporal_fast.training._loop.gradients import CapturedGradients, Gradients

from . import peers
from .ad3_peers import PlainNetwork, ad3_members, synthetic_corpus
from .harness import BRIEF, DEVICE, DTYPE, GPU, Contender
from .test_text import news_texts

DOCUMENTS = range(2 if BRIEF else 64)
FORMS = {
    "packed": peers.PackedLSTM,
    "padded": peers.PaddedLSTM,
    "bucketed": partial(peers.PaddedLSTM, buckets=2 if GPU else 8),
}
# An operator belongs to the first part of the profile that has a piece of its name.
PARTS = {
    "building the batch": ("build batch",),
    "Adam": ("Optimizer",),
    "LSTM recurrence": ("bilstm",),
    "graph layers": ("graph_conv", "source_attention", "edge_softmax"),
    "word attention": ("pool",),
    "input projection": ("linear", "Addmm"),
    "embeddings": ("embedding", "Embedding"),
    "dropout": ("dropout", "Dropout", "rand"),
}


@pytest.fixture(scope="module")
def data():
    torch.manual_seed(0)
    return synthetic_corpus(len(DOCUMENTS))


def mixed_precision():
    return torch.autocast(torch.device(DEVICE).type, DTYPE, enabled=GPU, cache_enabled=False)


def plain_forms(data, forms, contender):
    def built(make_lstm, compiled=False):
        members = ad3_members(data)
        return contender([PlainNetwork(m.network, data, make_lstm, compiled) for m in members])

    contenders = {
        f"PyTorch, {form}" + ", compiled" * compiled: built(FORMS[form], compiled)
        for form in forms
        for compiled in (False, True)
    }
    if not GPU:  # where a loop over the steps would only wait for its launches
        contenders["PyTorch, shared projections"] = built(peers.SharedProjectionLSTM)
    return contenders


def forward_flops(data, members):
    """The products of the LSTMs, S-GCNs and word attention, which are nearly all."""
    width, flops = PAPER_CONFIG.width, 0
    for member in members:
        batch = member.batch(data.train_arrays, DOCUMENTS)
        words = len(batch.words) if batch.projections is None else 0
        flops += 16 * width * (words * PAPER_CONFIG.embedding_size + len(batch.rows) * width)
        flops += 8 * width**2 * batch.syntax.num_targets
        flops += 2 * width**2 * len(batch.rows) * (member.network.pool is not None)
    return flops


def test_inference(compare, data):
    """The peers get their indices ready made. So do we on a GPU; on a CPU we build our batches."""

    def mixture(logits):
        return torch.stack([torch.as_tensor(part).float().softmax(1) for part in logits]).mean(0)

    def predicting(functions):
        def run():
            with torch.no_grad(), mixed_precision():
                return mixture(function() for function in functions)

        return run

    def ours(networks, prepared=GPU):
        arrays = data.train_arrays
        if prepared:
            return predicting(
                [partial(n.network.eval(), n.batch(arrays, DOCUMENTS)) for n in networks]
            )
        return predicting([partial(network.log_probabilities, arrays) for network in networks])

    with mixed_precision():
        frozen = [network.freeze() for network in ad3_members(data)]
    contenders = {"temporal_fast, frozen": ours(frozen), "temporal_fast": ours(ad3_members(data))}
    if GPU:
        contenders["temporal_fast, frozen, building its batches"] = ours(frozen, prepared=False)
    compare(
        f"AD3 inference, {len(DOCUMENTS)} documents",
        contenders,
        plain_forms(data, FORMS, predicting),
        flops=forward_flops(data, frozen),
        items=(int(data.train_arrays.lengths.sum()), "tokens"),
    )


def adam(module):
    settings = {"lr": PAPER_CONFIG.learning_rate, "weight_decay": PAPER_CONFIG.weight_decay}
    return torch.optim.Adam(module.parameters(), fused=True, **settings)


def loss_and_gradients(loss, network):
    """The peers store the LSTM's weights otherwise; the embeddings' gradient passes through it."""
    shared = [p for name, p in network.named_parameters() if not name.startswith("encoder")]
    return loss, torch.autograd.grad(loss * 1024, shared)  # scaled to stay in float16's range


def our_step(data, prepared=GPU, captured=False):
    """Without `prepared`, a step includes building its batch, as it does in training.

    On a GPU it is timed in bfloat16, as `fit` runs it, and checked in the peers' float16.
    """
    networks, device = [member.network for member in ad3_members(data)], torch.device(DEVICE)
    optimizers = [adam(network) for network in networks]

    def build(network):
        with torch.profiler.record_function("build batch"):
            return to_device(training_batch(network, data, DOCUMENTS), device)

    def loss(network, batch):
        with mixed_precision():
            return soft_cross_entropy(network, batch)

    batches = {network: build(network) for network in networks}
    kind = CapturedGradients if captured else Gradients
    passes = {n: kind(n, soft_cross_entropy, device, mixed_precision=True) for n in networks}

    def run():
        for network, optimizer in zip(networks, optimizers, strict=True):
            batch = batches[network] if prepared else build(network)
            optimizer.zero_grad()
            passes[network](batch, len(DOCUMENTS))
            optimizer.step()

    def without_dropout():
        results = [loss_and_gradients(loss(n.eval(), batches[n]), n) for n in networks]
        for network in networks:
            network.train()
        return results

    return Contender(run, result=without_dropout, backend=None if captured else "native")


def plain_step(data, modules):
    optimizers = [adam(module) for module in modules]
    labels = torch.from_numpy(data.train_labels).to(DEVICE)

    def loss(module, **options):
        with mixed_precision():
            return torch.nn.functional.cross_entropy(module(**options).float(), labels)

    def run():
        for module, optimizer in zip(modules, optimizers, strict=True):
            optimizer.zero_grad()
            loss(module, share=PAPER_CONFIG.dropout).backward()
            optimizer.step()

    def without_dropout():
        # Eager, to spare a third compilation; `test_inference` checks the compiled layers.
        return [loss_and_gradients(loss(module, eager=True), module.network) for module in modules]

    return Contender(run, result=without_dropout)


def test_training_step(compare, data):
    contenders = {"temporal_fast": our_step(data)}
    if GPU:
        contenders["temporal_fast, CUDA graphs"] = our_step(data, captured=True)
        contenders["temporal_fast, building its batches"] = our_step(data, prepared=False)
    # On a CPU the packed backward pass is quadratic in length, and takes a minute here.
    forms = [form for form in FORMS if GPU or form != "packed"]
    compare(
        f"AD3 training step with Adam, {len(DOCUMENTS)} documents",
        contenders,
        plain_forms(data, forms, partial(plain_step, data)),
        flops=3 * forward_flops(data, ad3_members(data)),
        items=(int(data.train_arrays.lengths.sum()), "tokens"),
    )


@pytest.mark.skipif(not (GPU or BRIEF), reason="on a CPU, the training step's row covers it")
def test_fit(compare, data):
    """The loop that `train ad3` runs, with the building of its batches."""
    steps = 128 if GPU else 1
    _, member = ad3_members(data)

    def fitting(**settings):
        options = TrainingOptions(epochs=1, device=DEVICE, progress=False, **settings)
        buckets = Buckets() if options.cuda_graphs else None

        def run():
            fit(
                member.network,
                batches=lambda seed, epoch: [list(DOCUMENTS)] * steps,
                collate=lambda indices: training_batch(member.network, data, indices, buckets),
                loss=soft_cross_entropy,
                optimizer=lambda network: our_adam(network, options),
                options=options,
            )

        return Contender(run, same=False, backend=None)

    contenders = {"fit": fitting(workers="auto")}
    if GPU:
        contenders["fit, no workers"] = fitting(workers=0)
        contenders["fit, CUDA graphs"] = fitting(workers="auto", cuda_graphs=True)
    compare(
        f"Training OE-GCN through fit, steps: {steps}, of {len(DOCUMENTS)} documents",
        contenders,
        items=(steps * int(data.train_arrays.lengths.sum()), "tokens"),
        seconds=0,
    )


def test_profile_of_a_step(record, data):
    step = our_step(data, prepared=False).run

    def measure():
        step()
        with torch.profiler.profile() as profile:
            for _ in range(3):
                step()
        times = Counter()
        for event in profile.events():
            if event.cpu_parent is None and event.device_type == torch.autograd.DeviceType.CPU:
                parts = (
                    part for part, words in PARTS.items() if any(w in event.name for w in words)
                )
                time = event.device_time_total if GPU else event.cpu_time_total
                times[next(parts, "the rest")] += time
        return {f"share in {part}": time / times.total() for part, time in times.most_common()}

    shares = record("Where an AD3 training step's time goes", measure)
    assert "share in LSTM recurrence" in shares


@pytest.mark.skipif(not (GPU or BRIEF), reason="on a CPU, test_text.py covers it")
def test_predict(compare):
    """The paper's networks as `predict` runs them. The tokens are given, so spaCy is not needed."""
    documents = [
        Document(text, spans=[token.span() for token in re.finditer(r"\w+|\S", text)])
        for text in news_texts(2 if BRIEF else 512)
    ]
    dater = AD3.from_pretrained("wiki-events", device=DEVICE)
    compare(
        f"Tokens to year, wiki-events, {len(documents):,} documents",
        Contender(lambda: [p.year for p in dater.predict(documents)], backend=None),
        items=(sum(len(document.spans) for document in documents), "tokens"),
    )
