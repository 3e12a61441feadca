"""Stored records that name their format and version. Older ones migrate; newer ones are refused."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from .._errors import InputError

Contents = TypeVar("Contents")


@dataclass(frozen=True)
class RecordFormat(Generic[Contents]):
    """One kind of stored record.

    Attributes:
        name: What stands under "format" in a record, such as "temporal_fast.checkpoint".
        version: The version that is written.
        migrations: For each older version, a function that brings its contents to the next.
    """

    name: str
    version: int = 1
    migrations: Mapping[int, Callable[[Contents], Contents]] = field(default_factory=dict)

    def header(self) -> dict[str, Any]:
        """The keys that a new record starts with."""
        return {"format": self.name, "format_version": self.version}

    def matches(self, header: object) -> bool:
        """Whether `header` is of this format, in any version."""
        return isinstance(header, Mapping) and header.get("format") == self.name

    def version_of(self, header: Any, source: object) -> int:
        """The version in `header`, if it can be read here. Errors name `source`."""
        if not self.matches(header):
            raise InputError(f"{source}: not a {self.name.replace('.', ' ')}")
        # A safetensors header holds the number as a string.
        written = str(header.get("format_version"))
        if not written.isdecimal():
            raise InputError(f"{source}: damaged, for it has no valid format_version")
        version = int(written)
        if version > self.version:
            raise InputError(
                f"{source}: saved in the newer format {version}, and this temporal_fast reads up "
                f"to {self.version}; upgrade temporal_fast"
            )
        if any(older not in self.migrations for older in range(version, self.version)):
            raise InputError(f"{source}: saved in format {version}, which can no longer be read")
        return version

    def migrate(self, contents: Contents, version: int) -> Contents:
        """Contents that were saved in `version`, as the current version would have saved them."""
        for older in range(version, self.version):
            contents = self.migrations[older](contents)
        return contents

    def read(self, record: Any, source: object) -> Contents:
        """The current form of a record that holds its own header."""
        return self.migrate(record, self.version_of(record, source))
