"""Writing files so that they appear whole or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def drafts_in(folder: Path) -> Iterator[Path]:
    """Yield a hidden scratch folder, from which a rename moves a finished file into `folder`."""
    if folder.is_file():
        raise NotADirectoryError(f"{folder} is a file, where a folder is needed. Name another.")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".writing-") as scratch:
        yield Path(scratch)
