"""Runs a case on a backend, and holds it to the error bound."""

import contextlib
import dataclasses

import torch

from temporal_fast import ops, use_backend
from temporal_fast.ops._backends.registry import CUDA_OPS

from ..backends import KernelLog

GPU = torch.cuda.is_available()
HALVES = (torch.float16, torch.bfloat16)
# The floor of the bound, in units of the dtype's epsilon times the size of the exact result.
FLOOR = {torch.float64: 256, torch.float32: 8, torch.float16: 2, torch.bfloat16: 2}


@dataclasses.dataclass(frozen=True)
class Backend:
    name: str
    choice: str
    device: str
    dtypes: tuple
    obstacle: str | None = None

    @property
    def interpreted(self):
        """Triton's interpreter is thousands of times slower, so it gets small inputs."""
        return self.name == "triton" and self.device == "cpu"

    @contextlib.contextmanager
    def running(self, kernels):
        """Choose this backend, and assert that exactly these of its kernels ran."""
        with use_backend(self.choice), KernelLog() as log:
            yield
        expected = {(self._owner(kernel), kernel) for kernel in kernels}
        assert log.calls == (set() if self.name == "reference" else expected)

    def _owner(self, kernel):
        lacking = self.name == "cuda" and kernel.removesuffix("_backward") not in CUDA_OPS
        return "triton" if lacking else self.name


_MISSING = ops.backend_report()["unavailable"]
BACKENDS = {
    "reference": Backend("reference", "reference", "cpu", (torch.float32,)),
    # Never skipped: a build without the C++ kernels must fail the tests.
    "cpp": Backend("cpp", "native", "cpu", (torch.float32, torch.float64)),
    "triton": Backend(
        "triton", "triton", "cuda" if GPU else "cpu", (torch.float32, *HALVES), _MISSING["triton"]
    ),
    "cuda": Backend(
        "cuda", "cuda", "cuda", (torch.float32, *HALVES), _MISSING["cuda"] if GPU else "needs a GPU"
    ),
}
CPP = BACKENDS["cpp"]


def as_tuple(outputs):
    return outputs if isinstance(outputs, tuple) else (outputs,)


def evaluate(function, case, arguments, gradients):
    """The outputs and the gradient of every floating-point argument, by name."""
    leaves = {name: arguments[name].detach().requires_grad_() for name in case.differentiable}
    outputs = as_tuple(function(**(arguments | leaves)))
    gradients = [gradient.to(out) for gradient, out in zip(gradients, outputs, strict=True)]
    found = torch.autograd.grad(outputs, list(leaves.values()), gradients)
    return {f"output {index}": out.detach() for index, out in enumerate(outputs)} | {
        f"gradient of {name}": gradient for name, gradient in zip(leaves, found, strict=True)
    }


def output_gradients(case, dtype):
    """Seeded gradients that `dtype` holds exactly."""
    arguments = case.converted(dtype).converted(torch.float64).arguments
    outputs = as_tuple(case.plain(**arguments))
    generator = torch.Generator().manual_seed(1)
    gradients = [torch.randn(out.shape, generator=generator).to(dtype) for out in outputs]
    if case.under_relu:
        # Rounding may flip ReLU near 0, so send no gradient there. |z| = relu(z) + relu(-z).
        negated = {name: -arguments[name] for name in case.under_relu}
        distance = outputs[0] + as_tuple(case.plain(**(arguments | negated)))[0]
        near = distance < 16 * torch.finfo(dtype).eps * max(_largest(distance), 1)
        gradients[0] = gradients[0].masked_fill(near, 0)
    return gradients


def run(case, backend, dtype=torch.float32, gradients=None):
    gradients = gradients or output_gradients(case, dtype)
    arguments = case.converted(dtype, backend.device).arguments
    with backend.running(case.kernels_with_backward):
        return evaluate(case.ours, case, arguments, gradients)


def _largest(tensor):
    return tensor.abs().max().item() if tensor.numel() else 0.0


def assert_within_bound(results, case, dtype, gradients, unit=1.0):
    """Ours may err 3 times as much as plain PyTorch in `dtype`, plus the floor.

    A result may be far smaller than the terms that cancel in it, whose size is about `unit`.
    """
    rounded = case.converted(dtype)
    exact = evaluate(case.plain, case, rounded.converted(torch.float64).arguments, gradients)
    plain = evaluate(case.plain, case, rounded.arguments, gradients)
    for name, result in results.items():
        assert result.shape == exact[name].shape, name
        assert result.isfinite().all(), f"{name} is not finite"
        error = _largest(result.cpu().double() - exact[name])
        plain_error = _largest(plain[name].double() - exact[name])
        floor = FLOOR[dtype] * torch.finfo(dtype).eps * max(_largest(exact[name]), unit)
        assert error <= 3 * plain_error + floor, (
            f"{name} errs by {error:.3g}; plain PyTorch by {plain_error:.3g}; floor {floor:.3g}"
        )


def assert_accurate(case, backend, dtype=torch.float32, gradients=None, unit=1.0):
    gradients = gradients or output_gradients(case, dtype)
    results = run(case, backend, dtype, gradients)
    assert_within_bound(results, case, dtype, gradients, unit)
    return results


def assert_same_bits(first, second):
    for name, result in first.items():
        assert torch.equal(result, second[name]), f"{name} differs"
