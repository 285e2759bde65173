"""Lists and opens files. A zip archive counts as a folder (`scans.zip/a/1.dcm`) and is never unpacked."""

import errno
import functools
import io
import os
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

from engine.core import Cancelled, Notice, UserError, unloadable
from engine.imaging.limits import GB, MAX_ARCHIVE_BYTES, MAX_ARCHIVE_RATIO, MAX_IMAGE_BYTES

COPY_AGAIN = "Copy or export it again."


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Turns any failure in the block into one `UserError` that names `path`.

    Libraries raise nearly anything on a damaged file.
    """
    try:
        yield
    except (UserError, Cancelled):
        raise
    except ImportError as error:
        raise unloadable(error) from error
    except MemoryError:
        raise UserError(
            "needs more memory than is free, or its header is damaged. "
            "Close other programs, or export a smaller region.",
            path=path,
        ) from None
    except EOFError as error:
        raise cut_short(path) from error
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise UserError(
                f"could not be opened ({error.strerror}). Check that it is there and that you may read it.",
                path=path,
            ) from error
        cause = (str(error).strip() or type(error).__name__).splitlines()[-1][:200]
        raise UserError(
            f"is damaged, or not what its name says ({cause}). {COPY_AGAIN}", path=path
        ) from error


def cut_short(path: Path) -> UserError:
    """The error for a truncated file."""
    return UserError(f"is cut short: it holds less than its header says. {COPY_AGAIN}", path=path)


def open_file(path: Path) -> BinaryIO:
    if (member := _member(path)) is None:
        return path.open("rb")
    archive, entry = member
    # `ZipFile.open` would read the whole directory again for each member, or keep the archive locked.
    stream = archive.open("rb")
    stream.seek(entry.header_offset + 26)
    stream.seek(sum(struct.unpack("<HH", stream.read(4))), os.SEEK_CUR)
    return io.BufferedReader(zipfile.ZipExtFile(stream, "r", entry, None, True))


def file_size(path: Path) -> int:
    return path.stat().st_size if (member := _member(path)) is None else member[1].file_size


def file_exists(path: Path) -> bool:
    archive = enclosing_archive(path)
    return path in _directory(archive) if archive else path.is_file()


def enclosing_archive(path: Path) -> Path | None:
    """The zip archive that `path` lies in, if any."""
    if ".zip" not in str(path).lower():
        return None
    return next((parent for parent in path.parents if _is_archive(parent)), None)


def files_beside(path: Path) -> list[Path]:
    """The entries of the folder that holds `path`, sorted, without hidden ones."""
    archive = enclosing_archive(path)
    files = _directory(archive) if archive else path.parent.iterdir()
    return sorted(file for file in files if file.parent == path.parent and not _hidden(file.name))


def list_files(path: Path, problems: list[Notice]) -> Iterator[Path]:
    """The files at or below `path`, folder by folder. What cannot be listed is added to `problems`."""
    pending, seen = [path], set()
    while pending:
        place = pending.pop()
        try:
            with blaming(place):
                if archive := place if _is_archive(place) else enclosing_archive(place):
                    members = (file for file in _directory(archive) if file.is_relative_to(place))
                    yield from sorted(members, key=lambda file: (file.parent, file))
                elif not place.is_dir():
                    place.stat()
                    yield place
                elif (real := place.resolve()) not in seen:
                    seen.add(real)
                    files, below = _list_folder(place)
                    pending += reversed(below)
                    yield from files
        except UserError as error:
            problems.append(error.about(place))


def inflate(stream: BinaryIO, at_most: int, wbits: int) -> int:
    """How many bytes a compressed stream holds, counted without keeping them and only up to `at_most`."""
    inflater, total = zlib.decompressobj(wbits), 0
    while total < at_most and not inflater.eof and (chunk := stream.read(1 << 15)):
        total += len(inflater.decompress(chunk))
    return total


def _list_folder(folder: Path) -> tuple[list[Path], list[Path]]:
    files: list[Path] = []
    below: list[Path] = []
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        path = folder / entry.name
        if _hidden(entry.name):
            continue
        if entry.is_dir() or _is_archive(path):
            below.append(path)
        elif entry.is_file() or not path.exists():  # a broken link is reported; a pipe would block
            files.append(path)
    return files, below


def _hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def _member(path: Path) -> tuple[Path, zipfile.ZipInfo] | None:
    if (archive := enclosing_archive(path)) is None:
        return None
    if (entry := _directory(archive).get(path)) is None:
        raise FileNotFoundError(errno.ENOENT, "it is not in the archive")
    return archive, entry


def _directory(archive: Path) -> dict[Path, zipfile.ZipInfo]:
    status = archive.stat()
    return _checked_directory(archive, status.st_size, status.st_mtime_ns)


@functools.lru_cache(maxsize=4)
def _checked_directory(archive: Path, size_bytes: int, _changed_ns: int) -> dict[Path, zipfile.ZipInfo]:
    with blaming(archive), zipfile.ZipFile(archive) as opened:
        entries = opened.infolist()

    def refusal(cause: str) -> UserError:
        return UserError(f"{cause}. If you trust it, unpack it yourself and choose the folder.", path=archive)

    expanded = sum(entry.file_size for entry in entries)
    allowed = min(MAX_ARCHIVE_BYTES, max(GB, MAX_ARCHIVE_RATIO * size_bytes))
    if expanded > allowed:
        raise refusal(f"would expand to {expanded / GB:,.1f} GB, past its limit of {allowed / GB:,.1f} GB")
    members = {}
    for entry in entries:
        name = PureWindowsPath(entry.filename)
        if name.anchor or ".." in name.parts:
            raise refusal(f"holds a file that would land outside its folder ({entry.filename!r})")
        if entry.file_size > MAX_IMAGE_BYTES:
            raise refusal(f"holds a file past the limit of {MAX_IMAGE_BYTES // GB} GB")
        if entry.flag_bits & 1:
            raise refusal("is protected by a password")
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise refusal("is packed with another method than the usual Deflate")
        if not entry.is_dir() and not any(map(_hidden, name.parts)):
            members[archive.joinpath(*name.parts)] = entry
    return members
