"""Calls the batched C++ ops of `csrc/cpu/text` on NumPy arrays, or else their plain references."""

import functools
from collections.abc import Callable, Sequence
from typing import ParamSpec, TypeVar, cast

import numpy as np

from ._ragged import offsets_of

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# One bit each, in the order of `CharacterClass` in texts.h. The last marks a filled entry.
_TESTS = (str.isalpha, str.isdecimal, str.isdigit, str.isalnum, str.isspace, str.isupper)
_CLASSES = np.zeros(0x110000, np.uint8)
_KNOWN = 128


def _classify(codes: Sequence[int]) -> None:
    for code in codes:
        bits = (test(chr(code)) << bit for bit, test in enumerate((*_TESTS, str.islower)))
        _CLASSES[code] = _KNOWN | sum(bits)


_classify(range(128))


class Texts:
    """A batch of texts. A compiled op gets it as three tensors: codes, offsets and classes.

    Attributes:
        strings: The texts, which may hold NULs and lone surrogates.
        offsets: Where each starts in `codes`, and where the last ends.
    """

    def __init__(self, strings: Sequence[str]) -> None:
        self.strings = strings
        self.offsets = offsets_of([len(string) for string in strings])

    def __len__(self) -> int:
        return len(self.strings)

    @functools.cached_property
    def codes(self) -> np.ndarray:
        """The code points of all the texts, end to end, as uint32."""
        joined = "".join(self.strings)
        codes = np.frombuffer(bytearray(joined, "utf-32-le", "surrogatepass"), np.uint32)
        if not joined.isascii():
            # Python classifies each character when it is first met, so C++ agrees with `re`.
            others = codes[codes > 127]
            _classify(np.unique(others[_CLASSES[others] == 0]).tolist())
        return codes


def compiled(reference: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Runs the op of `torch.ops.temporal_fast_text` that has this function's name in its place.

    The function itself runs under `use_backend("reference")`, and where no library is installed.
    Arguments are positional: `Texts`, NumPy arrays, lists of arrays, numbers and `None`. The result
    is an array or a tuple of arrays.
    """
    name = reference.__name__.lstrip("_")

    @functools.wraps(reference)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        # Imported here, so that a command's help does not wait for torch.
        import torch

        from ..ops._backends.choice import LIBRARIES, current_backend

        backend = current_backend()
        if LIBRARIES.cpu_error and backend == "native":
            raise RuntimeError(f"the native backend cannot run {name}: {LIBRARIES.cpu_error}")
        if LIBRARIES.cpu_error or backend == "reference":
            return reference(*arguments, **keywords)
        flat: list[object] = []
        for argument in arguments:
            if isinstance(argument, Texts):
                flat += map(_as_tensors, (argument.codes, argument.offsets, _CLASSES))
            else:
                flat.append(_as_tensors(argument))
        result = getattr(torch.ops.temporal_fast_text, name).default(*flat, **keywords)
        if isinstance(result, torch.Tensor):
            return cast(Result, result.numpy())
        return cast(Result, tuple(tensor.numpy() for tensor in result))

    return call


def _as_tensors(argument: object) -> object:
    import torch

    if isinstance(argument, np.ndarray):
        is_usable = argument.flags.c_contiguous and argument.flags.writeable and argument.size
        return torch.from_numpy(argument if is_usable else argument.copy())
    return [*map(_as_tensors, argument)] if isinstance(argument, list) else argument
