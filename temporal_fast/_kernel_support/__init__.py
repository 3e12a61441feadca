"""What the references, the kernels and the ops all need: checks, dtypes and GPU helpers."""
