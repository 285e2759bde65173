"""Versioned JSON files."""

import json
import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import from_json

from engine.core import UserError, damaged
from engine.storage.atomic import replacing, write_bytes
from engine.storage.checksums import CHECKSUM_PLACEHOLDER, checksum_matches, with_checksum
from engine.storage.windows import patiently

# A study of 10,000 cases with 100 repeats takes half of this.
MAX_RECORD_BYTES = 100_000_000
# Told of each damaged record that a listing leaves out.
INTEGRITY_LOG = logging.getLogger("segladder.damage")

Intact = TypeVar("Intact")


class NewerFormat(UserError):
    """A record from a newer segladder. That is not damage, so it is never passed over or repaired."""


class Frozen(BaseModel):
    """An immutable value inside a record."""

    model_config = ConfigDict(
        frozen=True, defer_build=True, allow_inf_nan=False, validate_by_name=True, serialize_by_alias=True
    )


def stored_as(key: str, **constraints: Any) -> Any:
    """A field that files and JSON output call `key`, as they did when they were released."""
    return Field(validation_alias=key, serialization_alias=key, **constraints)


class _FormatOnly(Frozen):
    """The format number alone, read before the rest of a record."""

    format: int = Field(default=1, ge=1)


class Record(Frozen):
    """A whole stored document.

    When a subclass's layout changes, it raises the default of `format` and extends `migrated`.
    """

    format: int = 1

    # For what cannot be made again: a backup copy lies beside it.
    keeps_backup: ClassVar[bool] = False

    @classmethod
    def migrated(cls, stored: dict[str, Any], format: int) -> dict[str, Any]:
        """A document of an earlier `format`, laid out as the current one."""
        return stored

    @classmethod
    def unreadable(cls, cause: str, origin: object) -> UserError:
        """The error for a document that cannot be used, with its remedy."""
        return damaged(cause, path=origin)

    @classmethod
    def parse(cls, text: str | bytes, origin: object) -> Self:
        """The record in this JSON, migrated if its format is older. `origin` names it in errors."""
        current = cls.model_fields["format"].default
        try:
            format = _FormatOnly.model_validate_json(text).format
            if format > current:
                raise NewerFormat(
                    "was written by a newer segladder. Update segladder to open it.", path=origin
                )
            if format == current:
                return cls.model_validate_json(text)
            return cls.model_validate(cls.migrated(from_json(text), format) | {"format": current})
        except ValidationError as error:
            fault = error.errors()[0]
            place = ".".join(map(str, fault["loc"]))
            cause = str(fault.get("ctx", {}).get("error") if fault["type"] == "value_error" else fault["msg"])
            cause = f"{place}: {cause}" if place else cause
        except (LookupError, TypeError, AttributeError):  # a migration runs before anything is validated
            cause = f"it is not laid out as format {format}"
        raise cls.unreadable(f"is damaged ({cause})", origin)

    @classmethod
    def read(cls, path: Path, verify: bool = False) -> Self:
        """Reads the record. With `verify`, any change since it was written counts as damage."""
        try:
            if path.stat().st_size > MAX_RECORD_BYTES:
                raise cls.unreadable("is damaged (far larger than any record)", path)
            content = patiently(path.read_bytes)
        except OSError as error:
            raise cls.unreadable(f"could not be read ({error.strerror})", path) from error
        record = cls.parse(content, path)
        if verify and not checksum_matches(content):
            raise cls.unreadable("is damaged (changed since segladder wrote it)", path)
        return record

    def write(self, path: Path) -> None:
        checksum, members = json.dumps(CHECKSUM_PLACEHOLDER)[1:-1], self.model_dump_json(indent=1)[1:]
        content = with_checksum(f"{{\n {checksum},{members}".encode())
        write_bytes(path, content)
        if self.keeps_backup:
            # The record is stored, so a full disk is no failure here.
            with suppress(UserError), replacing(backup_path(path), durable=False) as temporary:
                temporary.write_bytes(content)


def backup_path(path: Path) -> Path:
    """Where a record's backup copy lies."""
    return path.with_name(f"{path.name}.spare")


def read_intact(paths: Iterable[Path], read: Callable[[Path], Intact]) -> list[Intact]:
    """The records that can be read. A damaged one is logged and left out, so the others stay usable."""
    intact = []
    for path in paths:
        try:
            intact.append(read(path))
        except NewerFormat:
            raise
        except UserError as error:
            INTEGRITY_LOG.warning("Warning: left out %s", error)
    return intact
