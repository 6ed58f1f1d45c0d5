"""A model's folder: model.keras, report.json and report.html."""

import json
from os import PathLike
from pathlib import Path

from kseqrec.files import drafts_in
from kseqrec.models import Task
from kseqrec.models.task import MODEL_FILE
from kseqrec.report import render

_FILES = ("report.json", "report.html", MODEL_FILE)


def check_folder(folder: Path, overwrite: bool) -> None:
    """Refuse a folder that cannot be written, or in which something would be lost."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise NotADirectoryError(f"{existing} is a file. Name a folder in `out=`.")
    if not overwrite and (taken := [name for name in _FILES if (folder / name).exists()]):
        raise FileExistsError(
            f"{folder} already holds {taken[-1]}. Name another folder in `out=`, or replace it "
            "with `overwrite=True`."
        )
    with drafts_in(existing):
        pass  # Only writing tells whether writing works.


def save(model: Task, folder: str | PathLike[str], overwrite: bool = False) -> None:
    """Write a model from `train`, with its report. Each file appears whole or not at all."""
    if model.record is None:
        raise ValueError("This model is not from `train`, and has no report; use `model.save`.")
    check_folder(folder := Path(folder), overwrite)
    report = model.record.report
    with drafts_in(folder) as drafts:
        (drafts / "report.json").write_text(json.dumps(report, indent=2, allow_nan=False))
        (drafts / "report.html").write_text(render(report), "utf-8")
        model.save(drafts / MODEL_FILE)
        for name in _FILES:
            (drafts / name).replace(folder / name)
