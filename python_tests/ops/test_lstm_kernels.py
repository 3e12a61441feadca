"""The LSTM kernels' paths, and what they promise beyond every op's promises."""

import pytest
import torch
from torch.testing import assert_close

from temporal_fast import nn, ops

from . import cases
from .checking import CPP, assert_accurate, assert_same_bits, run


@pytest.mark.parametrize("directions", [1, 2])
@pytest.mark.parametrize("state", [True, False])
def test_states_and_directions_on_chip_and_streamed(backend, directions, state):
    for hidden in (3, 33):
        sizes = {"hidden": hidden, "directions": directions, "state": state, "bias": state}
        assert_accurate(cases.lstm(lengths=(2, 0, 3, 1), **sizes), backend)


def test_states_follow_their_sequences_through_a_sorted_batch(backend):
    for hidden in (3, 33):
        assert_accurate(cases.lstm(lengths=(1, 0, 2) * 6, hidden=hidden, directions=1), backend)


def test_states_in_each_dtype(backend):
    for dtype in backend.dtypes[1:]:
        assert_accurate(cases.lstm(lengths=(2, 1)), backend, dtype)


@pytest.mark.parametrize(
    "sizes", [{"lengths": ()}, {"lengths": (0, 0)}, {"width": 0}, {"hidden": 0}]
)
def test_empty_inputs(any_backend, sizes):
    assert_accurate(cases.lstm(**sizes), any_backend)


@pytest.mark.cpp
@pytest.mark.parametrize("count", [1, 2, 3, 5])
@pytest.mark.parametrize("lengths", [(170,), (90, 0, 75), (7, 3, 9, 1, 5) * 9])
def test_any_share_among_threads(threads, count, lengths):
    threads(count)
    for directions in (1, 2):
        assert_accurate(cases.lstm(lengths, width=37, hidden=21, directions=directions), CPP)


@pytest.mark.cpp
def test_weights_too_large_for_the_cache():
    assert_accurate(cases.lstm((9, 4, 7) * 9, width=150, hidden=135), CPP)


@pytest.mark.cpp
@pytest.mark.parametrize("gradients", [True, False])
def test_a_sequence_has_the_same_bits_in_any_batch(threads, gradients):
    layer, lengths = nn.BiLSTM(37, 50), [160, *range(1, 45)]
    x = torch.randn(sum(lengths), 37)
    with torch.no_grad():
        together = layer(x, cases.offsets_of(lengths)).split(lengths)
    for count in (1, 4):
        threads(count)
        for index in (0, 1, 20):
            sequence = x.split(lengths)[index]
            with torch.set_grad_enabled(gradients), CPP.running(["lstm"]):
                alone = layer(sequence, cases.offsets_of([len(sequence)]))
            assert torch.equal(alone, together[index])


@pytest.mark.parametrize("name", ["lstm", "bilstm"])
def test_the_output_may_be_changed_in_place(backend, name):
    case = cases.OPS[name](lengths=(3, 1))
    gradients = [torch.ones(4, 6)]

    def scaled(multiply):
        def ours(**arguments):
            return multiply(getattr(ops, name)(**arguments), 2)

        return run(cases.Case(case.arguments, ours, None, (name,)), backend, gradients=gradients)

    assert_same_bits(scaled(torch.Tensor.mul_), scaled(torch.mul))


@pytest.mark.parametrize("given", ["h_0", "c_0"])
def test_half_of_a_state_leaves_the_other_zero(given):
    arguments = cases.lstm().arguments
    missing = "c_0" if given == "h_0" else "h_0"
    expected = ops.lstm(**arguments | {missing: torch.zeros_like(arguments[given])})
    assert_close(ops.lstm(**arguments | {missing: None}), expected, rtol=0, atol=0)


@pytest.mark.parametrize("rows", [None, torch.tensor([0, 2, 1])])
def test_a_program_exported_without_gradients_says_so(rows):
    arguments = torch.randn(3, 4), torch.tensor([0, 3]), rows
    with torch.no_grad():
        exported = torch.export.export(nn.BiLSTM(4, 4), arguments).module()
    with pytest.raises(RuntimeError, match="exported without gradients"):
        exported(*arguments).sum().backward()
