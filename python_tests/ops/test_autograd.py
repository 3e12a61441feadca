"""gradcheck, second derivatives and opcheck."""

import pytest
import torch
from torch.testing import assert_close

from temporal_fast import use_backend
from temporal_fast.ops._backends.registry import RULES

from . import cases
from .checking import BACKENDS, CPP, as_tuple
from .recording import raw_calls


def as_function(case):
    """Ours as a function of the differentiable arguments alone, and those as leaves."""
    names = case.differentiable

    def function(*leaves):
        return case.ours(**(case.arguments | dict(zip(names, leaves, strict=True))))

    return function, [case.arguments[name].requires_grad_() for name in names]


@pytest.mark.cpp
@pytest.mark.parametrize("name", cases.ALL)
def test_gradcheck(name):
    function, leaves = as_function(cases.ALL[name]().converted(torch.float64))
    with use_backend("native"):
        assert torch.autograd.gradcheck(function, leaves)


def second_derivatives(case, backend, linear_loss, leaf):
    """Of a penalty on one gradient. The loss also reaches every leaf by plain PyTorch."""
    function, leaves = as_function(case)
    with use_backend(backend.choice):
        out = as_tuple(function(*leaves))[0]
    direction = torch.arange(out.numel(), device=out.device).view(out.shape).cos()
    loss = (direction * (out if linear_loss else out.square())).sum()
    (gradient,) = torch.autograd.grad(loss, leaves[leaf], create_graph=True)
    (gradient.square().sum() + sum(leaf.sum() for leaf in leaves)).backward()
    return [leaf.grad.cpu() for leaf in leaves]


@pytest.mark.parametrize("linear_loss", [True, False])
@pytest.mark.parametrize("name", cases.OPS)
def test_double_backward_works_or_raises(backend, name, linear_loss):
    """The danger is a second derivative that is silently taken as zero."""
    if backend.interpreted and not linear_loss:
        pytest.skip("the backends share their autograd rules, and the interpreter is slow")
    case = cases.OPS[name]()
    for leaf in [-1] if backend.interpreted else range(len(case.differentiable)):
        expected = second_derivatives(
            case.map(torch.clone), BACKENDS["reference"], linear_loss, leaf
        )
        ours = case.converted(torch.float32, backend.device).map(torch.clone)
        try:
            found = second_derivatives(ours, backend, linear_loss, leaf)
        except RuntimeError as error:
            assert "no second derivative" in str(error) and RULES[name].plain_backward is None
        else:
            assert_close(found, expected, rtol=1e-3, atol=1e-4)


@pytest.mark.cpp
def test_the_fused_atgcn_layer_has_second_derivatives():
    function, leaves = as_function(cases.atgcn_layer().converted(torch.float64))
    with use_backend("native"):
        assert torch.autograd.gradgradcheck(function, leaves, fast_mode=True)


@pytest.mark.parametrize("name", cases.OPS)
def test_the_reference_backend_has_second_derivatives(name):
    function, leaves = as_function(cases.OPS[name]().converted(torch.float64))
    with use_backend("reference"):
        assert torch.autograd.gradgradcheck(function, leaves, fast_mode=True)


@pytest.mark.cpp
@pytest.mark.parametrize("name", cases.OPS)
def test_any_one_argument_alone_may_need_a_gradient(name):
    case = cases.OPS[name]()
    for key in case.differentiable:
        found = []
        for function in (use_backend("native")(case.ours), case.plain):
            leaf = case.arguments[key].clone().requires_grad_()
            out = as_tuple(function(**(case.arguments | {key: leaf})))[0]
            found += torch.autograd.grad(out.sin().sum(), leaf)
        assert_close(*found)


@pytest.mark.parametrize("backend_name", ["cpp", "triton", "cuda"])
@pytest.mark.parametrize("name", cases.OPS)
@pytest.mark.slow
def test_opcheck(backend_name, name):
    backend = BACKENDS[backend_name]
    if backend.obstacle:
        pytest.skip(backend.obstacle)
    calls = raw_calls(cases.OPS[name](), backend)
    assert {name, f"{name}_backward"} <= set(calls)
    for kernel, (op, arguments) in calls.items():
        if backend is not CPP and not kernel.startswith(name):
            continue
        for key, value in arguments.items():
            if kernel == name and isinstance(value, torch.Tensor) and key != "mask":
                value.requires_grad_(value.is_floating_point())
        # All backends share the tracing rules, so the slow interpreter checks only its own outputs.
        options = {"test_utils": ("test_schema", "test_faketensor")} if backend.interpreted else {}
        torch.library.opcheck(op, tuple(arguments.values()), **options)
