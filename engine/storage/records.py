"""Versioned JSON files."""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import ClassVar, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from engine.errors import CHECK_REMEDY, UserError
from engine.storage import seals
from engine.storage.atomic import replacing, write_bytes

# A study of 10,000 cases with 100 repeats takes half of this.
MAX_RECORD_BYTES = 100_000_000
# Told of each damaged record that a listing leaves out.
DAMAGE_LOG = logging.getLogger("segladder.damage")

Sound = TypeVar("Sound")


class NewerFormat(UserError):
    """Not damage, so it is never passed over or repaired."""


class Frozen(BaseModel):
    """An immutable value inside a record."""

    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)


class _Stamp(Frozen):
    format: int = 1


class Record(Frozen):
    """A whole stored document. A subclass raises the default of `format` when its layout changes."""

    format: int = 1
    remedy: ClassVar[str] = CHECK_REMEDY
    # For what cannot be made again: a second copy lies beside it.
    keeps_spare: ClassVar[bool] = False

    @classmethod
    def parse(cls, text: str | bytes, origin: object) -> Self:
        try:
            if _Stamp.model_validate_json(text).format > cls.model_fields["format"].default:
                raise NewerFormat(f"{origin}: was written by a newer segladder. Update segladder to open it.")
            return cls.model_validate_json(text)
        except ValidationError as error:
            fault = error.errors()[0]
            place = ".".join(map(str, fault["loc"]))
            cause = f"{place}: " * bool(place) + fault["msg"].removeprefix("Value error, ")
        raise UserError(f"{origin}: is damaged ({cause}). {cls.remedy}")

    @classmethod
    def read(cls, path: Path, verify: bool = False) -> Self:
        """With `verify`, any change since it was written counts as damage."""
        try:
            if path.stat().st_size > MAX_RECORD_BYTES:
                raise UserError(f"{path}: is damaged (far larger than any record). {cls.remedy}")
            content = path.read_bytes()
        except OSError as error:
            raise UserError(f"{path}: could not be read ({error.strerror}). {cls.remedy}") from error
        record = cls.parse(content, path)
        if verify and not seals.is_intact(content):
            raise UserError(f"{path}: is damaged (changed since segladder wrote it). {cls.remedy}")
        return record

    def write(self, path: Path) -> None:
        members = self.model_dump_json(indent=1).removeprefix("{")
        content = seals.sealed(f'{{\n "{seals.KEY}": "{seals.BLANK}",{members}'.encode())
        write_bytes(path, content)
        if self.keeps_spare:
            # The record is stored, so a full disk is no failure here.
            with suppress(UserError), replacing(spare_path(path), durable=False) as temporary:
                temporary.write_bytes(content)


def spare_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.spare")


def read_sound(paths: Iterable[Path], read: Callable[[Path], Sound]) -> list[Sound]:
    """One damaged record does not keep the user from the others."""
    sound = []
    for path in paths:
        try:
            sound.append(read(path))
        except NewerFormat:
            raise
        except UserError as error:
            DAMAGE_LOG.warning("Warning: left out %s", error)
    return sound
