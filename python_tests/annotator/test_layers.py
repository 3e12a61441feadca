import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from temporal_fast.annotator._network.layers import add_layer_norm, pair_logits

from ..text.compiled import TextOpLog

pytestmark = pytest.mark.cpp
WIDTHS = st.sampled_from([1, 7, 16, 37, 256])


def assert_fused_equals_plain(layer, *arguments):
    with TextOpLog() as training:
        expected = layer(*arguments)
    with torch.no_grad(), TextOpLog() as predicting:
        found = layer(*arguments)
    assert (training.names, predicting.names) == (set(), {layer.__name__})
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)


def pair_arguments(events, width):
    torch.manual_seed(0)
    sources, nodes, table, weight = (torch.randn(rows, width) for rows in (events, 9, 11, 6))
    features = torch.randint(11, (events, 16, 3), dtype=torch.int32)
    return [sources, nodes, torch.randint(9, (events, 16)), table, features, weight, torch.randn(6)]


@given(st.integers(0, 300), WIDTHS, st.booleans())
def test_the_fused_layer_norm_equals_torchs(count, width, has_residual):
    torch.manual_seed(0)
    x, residual = torch.randn(2, count, width) + 3
    weight, bias = torch.randn(2, width)
    residual = residual if has_residual else None
    assert_fused_equals_plain(add_layer_norm, x, residual, weight, bias, 1e-5)


@given(st.integers(0, 60), WIDTHS)
def test_the_fused_pair_logits_equal_torchs(events, width):
    assert_fused_equals_plain(pair_logits, *pair_arguments(events, width))


@pytest.mark.parametrize("value", [-1, 11])
@pytest.mark.parametrize(("place", "name"), [(2, "targets"), (4, "features")])
def test_an_index_out_of_range_is_refused(place, name, value):
    arguments = pair_arguments(3, 8)
    arguments[place][-1, -1] = value
    with torch.no_grad(), pytest.raises((ValueError, RuntimeError), match=name):
        pair_logits(*arguments)
