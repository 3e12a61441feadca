"""The hash that decides which entries `edge_dropout` keeps, the same on every backend.

With `low` and `high` the halves of the 64-bit seed, and `i` an entry's place in row-major order,
its draw is the top 31 bits of `mix(mix(low + i) ^ (high + (i >> 32)))`, in 32-bit arithmetic.
`mix` is three xor-shifts with two multiplications between them. An entry is kept if its draw is
at least `threshold(p)`.
"""

SHIFTS = (16, 15, 15)
MULTIPLIERS = (0x21F0AAAD, 0x735A2D97)


def threshold(p: float) -> int:
    return int(p * 2**31)


def kept_scale(p: float) -> float:
    return 1 / (1 - p) if p < 1 else 0.0
