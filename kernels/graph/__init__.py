"""Triton kernels of the graph ops."""
