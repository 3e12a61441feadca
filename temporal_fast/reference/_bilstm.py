"""A bidirectional LSTM over ragged sequences, with the gate order of `torch.nn.LSTM`."""

import torch
from torch import Tensor


def bilstm(table: Tensor, offsets: Tensor, weight_hh: Tensor, rows: Tensor | None = None) -> Tensor:
    """Run both directions from their input projections: `[U, 8H]` to `[T, 2H]`."""
    projections = table if rows is None else table.index_select(0, rows)
    tokens = torch.arange(len(projections), device=table.device)
    sequence = torch.repeat_interleave(offsets.diff(), output_size=len(tokens))
    steps = (tokens - offsets[sequence], offsets[sequence + 1] - 1 - tokens)
    rank = offsets.diff().argsort(descending=True, stable=True).argsort()[sequence]
    halves = projections.chunk(2, dim=1)
    return torch.cat([_lstm(halves[d], weight_hh[d], steps[d], rank) for d in range(2)], dim=1)


def _lstm(projections: Tensor, weight_hh: Tensor, step: Tensor, rank: Tensor) -> Tensor:
    # With the longest sequence first at every step, those still running are a prefix.
    order = (step * len(step) + rank).argsort()
    running = step.bincount(minlength=1).tolist()
    h = c = projections.new_zeros(running[0], weight_hh.shape[1])
    outputs = []
    for x in projections[order].split(running):
        i, f, g, o = (x + h[: len(x)] @ weight_hh.T).chunk(4, dim=1)
        c = f.sigmoid() * c[: len(x)] + i.sigmoid() * g.tanh()
        h = o.sigmoid() * c.tanh()
        outputs.append(h)
    return torch.cat(outputs)[order.argsort()]
