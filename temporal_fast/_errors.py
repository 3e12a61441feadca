"""The error and warning types that every subpackage shares."""


class InputError(ValueError):
    """A fault in a file, model or option that the user can mend; its message is one line."""


class TemporalFastWarning(UserWarning):
    """Something went on that the user may not expect, such as a fallback or a skipped record."""
