"""`nn.accelerate` on other people's models."""

import pickle

import pytest
import torch
from torch.nn.utils.rnn import pack_sequence
from torch.testing import assert_close

from temporal_fast import TemporalFastWarning, nn

from ..backends import KernelLog

pytestmark = pytest.mark.filterwarnings("error::temporal_fast.TemporalFastWarning")


def assert_swap_changes_nothing(model, loss_of):
    """Gives the kernels that ran."""

    def results():
        torch.manual_seed(0)
        loss = loss_of(model)
        return loss, torch.autograd.grad(loss, parameters, allow_unused=True)

    parameters, keys = list(model.parameters()), list(model.state_dict())
    expected, generator = results(), torch.get_rng_state()
    assert nn.accelerate(model) is model
    assert torch.equal(torch.get_rng_state(), generator)
    assert list(map(id, model.parameters())) == list(map(id, parameters))
    assert list(model.state_dict()) == keys
    with KernelLog() as log:
        assert_close(results(), expected, rtol=1e-4, atol=1e-5)
    return {kernel for _, kernel in log.calls}


def reasons_for_leaving(model):
    kinds = [type(layer) for layer in model.modules()]
    with pytest.warns(TemporalFastWarning) as caught:
        nn.accelerate(model)
    assert [type(layer) for layer in model.modules()] == kinds
    (warning,) = [item for item in caught if item.category is TemporalFastWarning]
    assert warning.filename == __file__
    return {line.split()[0]: line for line in str(warning.message).splitlines()[1:]}


def test_a_bare_lstm_keeps_its_parameters_mode_and_hooks():
    layer, calls = torch.nn.LSTM(5, 4, 2, bias=False, dropout=0.3, bidirectional=True), []
    layer.register_forward_hook(lambda *_: calls.append(None))
    x = pack_sequence([torch.randn(length, 5) for length in (9, 3, 2)])
    kernels = assert_swap_changes_nothing(layer, lambda layer: layer(x)[0].data.sin().sum())
    assert kernels == {"lstm", "lstm_backward"}
    assert type(layer) is torch.nn.LSTM and layer.training and len(calls) == 2


def test_nested_and_shared_layers_are_swapped_once_and_for_all():
    shared = torch.nn.LSTM(4, 4)
    model = torch.nn.ModuleDict({"a": shared, "b": torch.nn.ModuleList([shared, nn.BiLSTM(4, 4)])})
    model = nn.accelerate(nn.accelerate(model.eval()))
    assert model["a"] is model["b"][0] and isinstance(shared, nn.LSTM) and not shared.training
    x = torch.randn(3, 4)
    assert_close(pickle.loads(pickle.dumps(model))["a"](x), shared(x))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_it_says_what_it_left_and_why():
    class Special(torch.nn.LSTM):
        def forward(self, x):
            return x

    patched = torch.nn.LSTM(4, 4)
    patched.forward = lambda x: x
    layers = {
        "proj_size": torch.nn.LSTM(4, 4, proj_size=2),
        "replaced": patched,
        "path": torch.nn.GRU(4, 4),
        "subclass": Special(4, 4),
    }
    if hasattr(torch.jit, "script"):
        layers["TorchScript"] = torch.jit.script(torch.nn.LSTM(4, 4))
    reasons = reasons_for_leaving(torch.nn.ModuleDict({**layers, "plain": torch.nn.Linear(4, 4)}))
    assert list(reasons) == list(layers)
    assert all(name in line.partition(":")[2] for name, line in reasons.items())


def test_it_refuses_what_is_no_module():
    with pytest.raises(TypeError, match=r"torch\.nn\.Module"):
        nn.accelerate({"weight": torch.zeros(1)})


TAGGED = [
    "The/DET treaty/NOUN was/AUX signed/VERB in/ADP Paris/PROPN last/ADJ year/NOUN ./PUNCT",
    "Talks/NOUN resume/VERB tomorrow/NOUN ./PUNCT",
    "Nobody/PRON expects/VERB a/DET quick/ADJ settlement/NOUN ./PUNCT",
]


@pytest.mark.slow
def test_stanzas_tagger_trains_and_tags_as_before():
    """Its LSTMs read packed characters and words, from learned initial states."""
    stanza = pytest.importorskip("stanza")
    from stanza.models import tagger
    from stanza.models.pos.data import Dataset
    from stanza.models.pos.trainer import Trainer, unpack_batch

    def word(index, entry):
        text, tag = entry.split("/")
        return {"id": index, "text": text, "upos": tag, "xpos": tag, "feats": f"Kind={tag[0]}"}

    sentences = [[word(*pair) for pair in enumerate(line.split(), 1)] for line in TAGGED]
    sizes = ["--hidden_dim=24", "--char_hidden_dim=16", "--deep_biaff_hidden_dim=16"]
    arguments = tagger.parse_args(["--shorthand=en_test", "--no_pretrain", *sizes])
    data = Dataset(stanza.Document(sentences), arguments, None, evaluation=True)
    trainer = Trainer(arguments, data.vocab, device="cpu")
    for parameter in trainer.model.parameters():  # its classifiers and states start at zero
        torch.nn.init.normal_(parameter, std=0.2)
    (batch,) = data.to_loader(batch_size=len(TAGGED))
    inputs, _, *rest = unpack_batch(batch, "cpu")

    tags = trainer.predict(batch)
    kernels = assert_swap_changes_nothing(
        trainer.model.train(), lambda model: model(*inputs, *rest)[0]
    )
    assert kernels == {"lstm", "lstm_backward"}
    assert sum(isinstance(layer, nn.LSTM) for layer in trainer.model.modules()) == 3
    assert trainer.predict(batch) == tags
    before = trainer.update(batch, eval=True)
    for _ in range(5):
        trainer.update(batch)
    assert trainer.update(batch, eval=True) < before
