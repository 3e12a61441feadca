"""Runs ragged sequences on torch's own LSTM, which is cuDNN's on a GPU, and says when to.

`padded` and `packed` read the sequences' lengths, so on a GPU they wait for the stream.
"""

import enum
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ..._kernel_support.checks import autocasting, needs_gradient
from ..._kernel_support.gpu import is_capturing
from ..._kernel_support.torch_compat import in_forward_mode, in_transform
from .choice import LIBRARIES, current_backend
from .cpu_autocast import torch_rounds_products

KIB = 1024
CUDNN_WITH_BFLOAT16 = 91300
# A block of sequences is padded to at most this many times its tokens.
MOST_PADDING = 3
# Where the C++ kernels and torch's LSTM were measured to be level.
FEWEST_STEPS, FEWEST_TOKENS, WIDE, FEW_ROWS, SOME_ROWS = 8, 512, 256, 12, 32


class Rival(enum.IntEnum):
    """A way to call cuDNN, and the most bytes of weights that our kernel can read at each step
    and still be ahead of it. They are estimates, from cuDNN's time a step and the rate at which
    one multiprocessor reads the cache."""

    DENSE = 128 * KIB  # the caller's own padded batch
    PADDED = 256 * KIB  # a ragged batch that has to be padded, one direction at a time
    PACKED = 2048 * KIB


def stands_in() -> bool:
    """Whether torch's LSTM, and not the reference, runs where our kernels do not."""
    # torch's fused LSTMs have no forward-mode derivative and no rule for vmap.
    return current_backend() == "auto" and not in_forward_mode() and not in_transform()


def is_preferred(implementation: str, dtype: torch.dtype, hidden: int, rival: Rival) -> bool:
    """Whether the Triton kernel would stream its weights, and lose to `rival`."""
    if implementation != "triton" or not stands_in():
        return False
    weight_bytes = 4 * hidden * hidden * dtype.itemsize
    if weight_bytes <= rival.value:
        return False
    # A graph cannot wait for the lengths.
    if torch.compiler.is_compiling() or is_capturing(torch.device("cuda")):
        return False
    if dtype == torch.bfloat16 and (torch.backends.cudnn.version() or 0) < CUDNN_WITH_BFLOAT16:
        return weight_bytes > Rival.PACKED  # torch then launches each step by itself
    return True


class Work(NamedTuple):
    """The sizes of a call of `nn.LSTM`."""

    tokens: int
    steps: int
    batch: int
    hidden: int
    directions: int
    gradients: bool

    @property
    def is_dense(self) -> bool:
        """torch runs equal lengths on oneDNN or on cuDNN's fast path, packed or not."""
        return self.tokens == self.steps * self.batch


def is_preferred_for_layers(implementation: str, x: Tensor, work: Work) -> bool:
    """Whether `nn.LSTM` hands a padded or packed batch to torch as it is."""
    if not stands_in() or x.is_meta:
        return False
    dtype = x.dtype
    if dtype != torch.float64 and autocasting(x.device):
        if x.is_cpu:  # oneDNN can fail in a format that the processor lacks
            return work.is_dense and torch_rounds_products(x.device)
        dtype = torch.get_autocast_dtype(x.device.type)
    if implementation == "reference" or dtype == torch.float64:
        return True
    if implementation == "cpp":
        return dtype != torch.float32 or _cpu_kernel_loses(work)
    rival = Rival.DENSE if work.is_dense else Rival.PACKED
    return is_preferred(implementation, dtype, work.hidden, rival)


def steps_kernel_wins(tokens: int, batch: int, width: int) -> bool:
    """Whether the one-call inference kernel is the fastest. `width` is that of the input or of the
    state, whichever is larger. Large products are the business of torch's BLAS."""
    if LIBRARIES.isa == "portable":
        return tokens <= FEWEST_STEPS
    return width <= WIDE or batch <= (SOME_ROWS if tokens <= FEWEST_TOKENS else FEW_ROWS)


def _cpu_kernel_loses(work: Work) -> bool:
    """Ours packs its weights at each call, and never shares one step among threads."""
    if work.steps < FEWEST_STEPS:
        return True
    starved = work.directions * work.batch < 2 * torch.get_num_threads()
    if work.is_dense:
        too_wide = work.hidden > WIDE // 2 if starved else work.hidden >= WIDE
        return too_wide or work.tokens < FEWEST_TOKENS
    # torch's backward pass over ragged sequences is quadratic in their length.
    too_wide = work.hidden >= WIDE if starved else work.hidden > 2 * WIDE
    return too_wide and not work.gradients


def padded(
    inputs: Sequence[Tensor],
    offsets: Tensor,
    weight_ih: Tensor,
    weight_hh: Tensor,
    bias: Tensor | None,
) -> Tensor:
    """`[T, D * H]` from zero state, given each direction's inputs, `[T, I]`.

    Padding is many times faster than packing. Each direction runs alone, on its tokens in its own
    order, so that the padding always comes last.
    """
    blocks = list(_blocks(offsets.cpu()))
    outputs = []
    for direction, x in enumerate(inputs):
        own = slice(direction, direction + 1)
        parameters = _parameters(
            weight_ih[own], weight_hh[own], None if bias is None else bias[own]
        )
        states, places, done = [], torch.empty(len(x), dtype=torch.int64, device="cpu"), 0
        for starts, lengths in blocks:
            steps = torch.arange(int(lengths[0]), device="cpu")[:, None]
            live, held = steps < lengths, steps.minimum(lengths - 1)
            tokens = starts + (held if direction == 0 else lengths - 1 - held)
            block = x.index_select(0, tokens.flatten().to(x.device)).unflatten(0, tokens.shape)
            zeros = x.new_zeros(1, len(lengths), weight_hh.shape[2])
            states.append(_dense(block, (zeros, zeros), parameters)[0].flatten(0, 1))
            places[tokens[live]] = done + live.flatten().nonzero()[:, 0]
            done += tokens.numel()
        outputs.append(torch.cat(states).index_select(0, places.to(x.device)))
    return torch.cat(outputs, dim=1)


def packed(
    x: Tensor,
    offsets: Tensor,
    weight_ih: Tensor,
    weight_hh: Tensor,
    bias: Tensor | None,
    initial: Tensor | None,
) -> tuple[Tensor, Tensor, Tensor]:
    """`[T, D * H]` and the final `h_n` and `c_n`, which padding would run past."""
    offsets = offsets.cpu()
    directions, _, hidden = weight_hh.shape
    lengths, longest_first = offsets.diff().sort(descending=True, stable=True)
    running = longest_first[lengths > 0].to(x.device)
    if initial is None:
        initial = x.new_zeros(2, directions, len(lengths), hidden)
    state = initial.index_select(2, running).unbind()
    parameters = _parameters(weight_ih, weight_hh, bias)

    sequence = torch.repeat_interleave(offsets.diff())
    step = torch.arange(len(x), device="cpu") - offsets[sequence]
    order = (step * len(lengths) + longest_first.argsort()[sequence]).argsort()
    by_step, batch_sizes = x.index_select(0, order.to(x.device)), step.bincount()
    if batch_sizes[0] == batch_sizes[-1]:
        out, *final = _dense(by_step.unflatten(0, (-1, len(running))), state, parameters)
        out = out.flatten(0, 1)
    else:
        training = needs_gradient(x, *state, *parameters)
        out, *final = torch.lstm(
            by_step, batch_sizes, state, parameters, True, 1, 0.0, training, directions == 2
        )
    final_state = initial.index_copy(2, running, torch.stack(final))
    return out.index_select(0, order.argsort().to(x.device)), final_state[0], final_state[1]


def _dense(x: Tensor, state: tuple[Tensor, ...], parameters: list[Tensor]) -> tuple[Tensor, ...]:
    # cuDNN keeps what a backward pass needs only in training mode.
    training, bidirectional = needs_gradient(x, *state, *parameters), len(state[0]) == 2
    return torch.lstm(x, state, parameters, True, 1, 0.0, training, bidirectional, False)


def _parameters(weight_ih: Tensor, weight_hh: Tensor, bias: Tensor | None) -> list[Tensor]:
    """In torch's order, as views of one buffer in cuDNN's order: the weights, then the biases."""
    zeros = weight_hh.new_zeros(weight_hh.shape[:2])
    weights = [w for pair in zip(weight_ih, weight_hh, strict=True) for w in pair]
    biases = [b for pair in zip(zeros if bias is None else bias, zeros, strict=True) for b in pair]
    parts = weights + biases
    pieces = torch.cat([part.flatten() for part in parts]).split([part.numel() for part in parts])
    views = [piece.view(part.shape) for piece, part in zip(pieces, parts, strict=True)]
    weights, biases = views[: len(weights)], views[len(weights) :]
    return [
        view for i in range(0, len(weights), 2) for view in weights[i : i + 2] + biases[i : i + 2]
    ]


def _blocks(offsets: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """The starts and lengths of the sequences that are padded together, longest first."""
    lengths, order = offsets.diff().sort(descending=True, stable=True)
    starts, lengths = offsets[order[lengths > 0]], lengths[lengths > 0]
    while len(lengths):
        padded_sizes = lengths[0] * torch.arange(1, len(lengths) + 1, device="cpu")
        count = int((padded_sizes <= MOST_PADDING * lengths.cumsum(0)).sum())
        yield starts[:count], lengths[:count]
        starts, lengths = starts[count:], lengths[count:]
