"""The contract of every kernel: its schema, what it returns, and its rule for autograd.

All backends keep the same contracts. Floating-point arguments share one dtype, except those marked
"wide", which are in the accumulation dtype: float32, or float64 for float64 inputs. Indices are
int64. Inputs may be strided; outputs are new and contiguous.
"""
