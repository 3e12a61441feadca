"""The gradient of a table lookup, without atomics.

Tokens are sorted by row. A common word's run is long, so each aligned block of the sorted tokens
that lies within one run is summed first, in parallel. A row then adds its blocks and its ends.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..._kernel_support.gpu import wide_empty
from .._launch import cdiv, launch
from .._tiles import load_rows, store_rows
from ..graph.gather import STEP, row_tile

BLOCK = tl.constexpr(64)


@triton.jit
def lstm_block_sums_kernel(
    values, sorted_rows, order, blocks, WIDTH: tl.constexpr, COLUMNS: tl.constexpr
):
    block = tl.program_id(0).to(tl.int64)
    first = block * BLOCK
    if tl.load(sorted_rows + first) == tl.load(sorted_rows + first + BLOCK - 1):
        columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
        token = tl.load(order + first + tl.arange(0, BLOCK))
        tile = load_rows(values, token * WIDTH, token >= 0, columns, WIDTH).to(tl.float32)
        tl.store(blocks + block * WIDTH + columns, tl.sum(tile, 0), columns < WIDTH)


@triton.jit
def _add_range(total, values, order, start, stop, columns, WIDTH: tl.constexpr):
    for done in range(0, tl.max(stop - start, 0), STEP):
        for step in tl.static_range(STEP):
            index = start + done + step
            if order is None:
                index = tl.where(index < stop, index, -1)
            else:
                index = tl.load(order + index, index < stop, -1)
            total += load_rows(values, index * WIDTH, index >= 0, columns, WIDTH).to(tl.float32)
    return total


@triton.jit(do_not_specialize=["num_rows"])
def lstm_row_sums_kernel(
    values,
    order,
    blocks,
    bounds,
    out,
    num_rows,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
):
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    owned = row < num_rows
    start, stop = tl.load(bounds + row, owned, 0), tl.load(bounds + row + 1, owned, 0)
    first_block = (start + BLOCK - 1) // BLOCK
    stop_block = tl.maximum(stop // BLOCK, first_block)
    head_stop = tl.minimum(first_block * BLOCK, stop)
    total = tl.full([ROWS, COLUMNS], 0, tl.float32)
    total = _add_range(total, values, order, start, head_stop, columns, WIDTH)
    total = _add_range(total, blocks, None, first_block, stop_block, columns, WIDTH)
    total = _add_range(total, values, order, stop_block * BLOCK, stop, columns, WIDTH)
    store_rows(out, row * WIDTH, owned, columns, WIDTH, total)


def row_sums(values: Tensor, rows: Tensor, num_rows: int) -> Tensor:
    """`zeros(num_rows, width).index_add(0, rows, values)`, leaving out rows out of range."""
    tokens, width = values.shape
    sorted_rows, order = rows.sort(stable=True)
    bounds = torch.searchsorted(sorted_rows, torch.arange(num_rows + 1, device=rows.device))
    tile_rows, columns, across = row_tile(values, width)
    blocks = wide_empty(values, tokens // BLOCK.value, width)
    launch(
        lstm_block_sums_kernel,
        (len(blocks), across),
        values=values,
        sorted_rows=sorted_rows,
        order=order,
        blocks=blocks,
        WIDTH=width,
        COLUMNS=columns,
    )
    out = values.new_empty(num_rows, width)
    launch(
        lstm_row_sums_kernel,
        (cdiv(num_rows, tile_rows), across),
        values=values,
        order=order,
        blocks=blocks,
        bounds=bounds,
        out=out,
        num_rows=num_rows,
        WIDTH=width,
        ROWS=tile_rows,
        COLUMNS=columns,
    )
    return out
