"""Triton kernels of attention pooling and the position head."""
