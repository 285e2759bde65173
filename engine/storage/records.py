"""Versioned JSON files."""

import json
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError

from engine.errors import UserError
from engine.storage.atomic import write_text


class Frozen(BaseModel):
    """An immutable value inside a record."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class Record(Frozen):
    """A whole stored document. A subclass raises the default of `format` when its layout changes."""

    format: int = 1

    @classmethod
    def parse(cls, text: str | bytes, origin: object) -> Self:
        try:
            fields = json.loads(text)
            stored_format = fields.get("format") if isinstance(fields, dict) else None
            if isinstance(stored_format, int) and stored_format > cls.model_fields["format"].default:
                raise UserError(f"{origin}: was written by a newer segladder. Update segladder to open it.")
            return cls.model_validate(fields)
        except ValidationError as error:
            fault = error.errors()[0]
            cause = f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}"
        except (ValueError, RecursionError) as error:
            cause = str(error)
        raise UserError(f"{origin}: is damaged ({cause}). Restore it from a backup.")

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.parse(path.read_bytes(), path)
        except OSError as error:
            raise UserError(
                f"{path}: could not be read ({error.strerror}). Restore it from a backup."
            ) from error

    def write(self, path: Path) -> None:
        write_text(path, self.model_dump_json(indent=1))
