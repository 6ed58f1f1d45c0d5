"""A model's folder: model.keras, report.json and report.html."""

import json
from contextlib import suppress
from os import PathLike
from pathlib import Path

from kseqrec.files import drafts_in, publish
from kseqrec.models import Task, load
from kseqrec.models.model_file import MODEL_FILE
from kseqrec.models.record import record_of
from kseqrec.report import render
from kseqrec.workflows.checkpoints import files_in
from kseqrec.workflows.controls import BY_CTRL_C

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


def check_start(folder: Path, overwrite: bool, resume: bool) -> None:
    """Likewise for a run, which may find the checkpoint of an unfinished one."""
    if (is_unfinished := bool(files_in(folder))) and not (resume or overwrite):
        raise FileExistsError(
            f"{folder} holds an unfinished run of `train`. Go on with `resume=True`, or start "
            "anew with `overwrite=True`."
        )
    check_folder(folder, overwrite or is_unfinished or resume)


def finished_run(folder: Path, run_id: str, overwrite: bool) -> Task | None:
    """Return the model in the folder, if it is from the run that is to be resumed."""
    if files_in(folder):
        return None
    if (folder / MODEL_FILE).is_file():
        model: Task = load(folder)
        if (record := record_of(model)) is not None and record.report.get("run_id") == run_id:
            return None if record.report["cut_short"] == BY_CTRL_C else model
        if not overwrite:
            raise FileExistsError(
                f"{folder} holds a model from other data or settings, and nothing to resume. "
                "Name another folder in `out=`, or replace it with `overwrite=True`."
            )
    check_folder(folder, overwrite)
    return None


def folder_for_unfinished(folder: Path) -> Path:
    """Return where the model of an interrupted run goes. It takes no finished model's place."""
    if not (folder / MODEL_FILE).exists():
        return folder
    with suppress(OSError, ValueError, KeyError):
        if json.loads((folder / "report.json").read_text())["cut_short"] == BY_CTRL_C:
            return folder
    return folder / "unfinished"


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
            publish(drafts / name, folder / name)
