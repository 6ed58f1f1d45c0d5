"""Files that appear whole or not at all, and the version of their format."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

FORMAT_VERSION = 1  # Of models, reports and checkpoints. See docs/files.md before you raise it.


@contextmanager
def drafts_in(folder: Path) -> Iterator[Path]:
    """Yield a hidden scratch folder, from which `publish` moves what is finished into `folder`."""
    if folder.is_file():
        raise NotADirectoryError(f"{folder} is a file, where a folder is needed. Name another.")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".writing-") as scratch:
        yield Path(scratch)


def publish(draft: Path, path: Path) -> Path:
    """Give a finished file or folder its name, once all of it is on the disk."""
    for file in filter(Path.is_file, [draft, *draft.rglob("*")]):
        with file.open("rb+") as opened:
            os.fsync(opened.fileno())
    return draft.replace(path)


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """Yield a draft to write, which then takes the place of `path`."""
    with drafts_in(path.parent) as drafts:
        yield drafts / path.name
        publish(drafts / path.name, path)


def check_version(found: int, file: Path | str) -> None:
    """Refuse a file from a later release."""
    if found > FORMAT_VERSION:
        raise ValueError(
            f"{file} has format version {found}, and this kseqrec reads up to {FORMAT_VERSION}. "
            "Upgrade kseqrec."
        )
