"""The error and warning types that every subpackage shares."""

import errno

# torch reports a failed allocation on the CPU as a plain RuntimeError.
_ALLOCATOR_MESSAGES = ("can't allocate memory", "not enough memory", "std::bad_alloc")


class InputError(ValueError):
    """A fault in a file, model or option that the user can fix; its message is one line."""


class AlreadyTrained(InputError):
    """A training run was resumed after it had ended, which a command treats as success."""


class TemporalFastWarning(UserWarning):
    """Something went on that the user may not expect, such as a fallback or a skipped record."""


def is_out_of_memory(error: BaseException) -> bool:
    """Whether `error` is how Python, the system or torch says that an allocation failed."""
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return True
    if isinstance(error, OSError):
        return error.errno == errno.ENOMEM
    return isinstance(error, RuntimeError) and any(m in str(error) for m in _ALLOCATOR_MESSAGES)
