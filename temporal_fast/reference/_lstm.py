"""An LSTM over ragged sequences, with the gate order of `torch.nn.LSTM`."""

import torch
from torch import Tensor
from torch.nn.functional import linear


def lstm(
    x: Tensor,
    offsets: Tensor,
    weight_ih: Tensor,
    weight_hh: Tensor,
    bias: Tensor | None = None,
    h_0: Tensor | None = None,
    c_0: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Run one layer in D directions. Gives `[T, D * H]`, and `h_n` and `c_n`, `[D, B, H]`."""
    projections = linear(x, weight_ih.flatten(0, 1), None if bias is None else bias.flatten())
    return _recur(projections, offsets, weight_hh, h_0, c_0)


def bilstm(table: Tensor, offsets: Tensor, weight_hh: Tensor, rows: Tensor | None = None) -> Tensor:
    """Run both directions from their input projections: `[U, 8H]` to `[T, 2H]`."""
    projections = table if rows is None else table.index_select(0, rows)
    return _recur(projections, offsets, weight_hh, None, None)[0]


def _recur(
    projections: Tensor, offsets: Tensor, weight_hh: Tensor, h_0: Tensor | None, c_0: Tensor | None
) -> tuple[Tensor, Tensor, Tensor]:
    directions, _, hidden = weight_hh.shape
    lengths = offsets.diff()
    zeros = projections.new_zeros(directions, len(lengths), hidden)
    h_0 = zeros if h_0 is None else h_0
    c_0 = zeros if c_0 is None else c_0

    tokens = torch.arange(len(projections), device=projections.device)
    sequence = torch.repeat_interleave(lengths, output_size=len(tokens))
    steps = (tokens - offsets[sequence], offsets[sequence + 1] - 1 - tokens)
    # With the longest sequence first at every step, those still running are a prefix.
    longest_first = lengths.argsort(descending=True, stable=True)
    rank = longest_first.argsort()
    outputs, h_n, c_n = [], [], []
    for d, inputs in enumerate(projections.tensor_split(directions, dim=1)):
        order = (steps[d] * len(lengths) + rank[sequence]).argsort()
        by_step = inputs[order].split(steps[d].bincount(minlength=1).tolist())
        out, h, c = _steps(by_step, weight_hh[d], h_0[d, longest_first], c_0[d, longest_first])
        outputs.append(out[order.argsort()])
        h_n.append(h[rank])
        c_n.append(c[rank])
    return torch.cat(outputs, dim=1), torch.stack(h_n), torch.stack(c_n)


def _steps(
    by_step: tuple[Tensor, ...], weight_hh: Tensor, h: Tensor, c: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    outputs, ended_h, ended_c = [], [], []
    for x in by_step:
        ended_h.append(h[len(x) :])
        ended_c.append(c[len(x) :])
        i, f, g, o = (x + h[: len(x)] @ weight_hh.T).chunk(4, dim=1)
        c = f.sigmoid() * c[: len(x)] + i.sigmoid() * g.tanh()
        h = o.sigmoid() * c.tanh()
        outputs.append(h)
    return torch.cat(outputs), torch.cat([h, *ended_h[::-1]]), torch.cat([c, *ended_c[::-1]])
