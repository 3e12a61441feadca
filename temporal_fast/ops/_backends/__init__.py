"""The kernels as PyTorch operators, and the choice among their implementations."""
