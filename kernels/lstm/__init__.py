"""Triton kernels of the LSTM."""
