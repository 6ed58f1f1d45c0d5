"""A training record on disk: its public part inside model.keras, and its personal part beside it.

All of it is plain JSON and arrays, so that loading runs no code.
"""

import io
import json
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from kseqrec.data.event_hashes import EventHashes
from kseqrec.data.learned import Learned
from kseqrec.files import FORMAT_VERSION, check_version
from kseqrec.ids import respelled
from kseqrec.record.training_record import TrainingRecord
from kseqrec.settings import RunSettings

PERSONAL_FILE = "personal-data.npz"

_RECORD, _TESTED, _FORMAT_1_HASHES = "record.json", "tested.keras", "learned.npy"
_PUBLIC = (
    "exclude_seen",
    "item_options",
    "weights",
    "ancestors",
    "test_digest",
    "num_dropped",
    "skips_reloads",
    "split_kind",
    "run_id",
    "cut_short",
    "knows_more",
)


def write_public(record: TrainingRecord, assets: Path) -> None:
    """Write the part of a record that holds no personal data to a model's assets."""
    content = _public(record)
    if record.tested is not None:
        (assets / _TESTED).write_bytes(record.tested[0])
        content["tested"] = _public(record.tested[1])
    (assets / _RECORD).write_text(json.dumps(content))


def read_public(assets: Path | zipfile.Path) -> TrainingRecord | None:
    """Read the record among a model's assets, if there is one."""
    if not (assets / _RECORD).is_file():
        return None
    content = json.loads((assets / _RECORD).read_text())
    if "latest" in content:
        return _from_format_1(content, assets)
    tested = content.pop("tested", None)
    tested = tested and ((assets / _TESTED).read_bytes(), _from_public(tested))
    return replace(_from_public(content), tested=tested)


def write_personal(record: TrainingRecord, file: Path) -> None:
    """Write the part of a record that holds personal data."""
    arrays: dict[str, Any] = {}
    latest = {}
    for stage, own in {"saved": record, "tested": record.tested and record.tested[1]}.items():
        for kind in ("held_out", "events"):
            if own and (hashes := getattr(own.learned, kind)) is not None:
                arrays |= {
                    f"{stage} {kind} keys": hashes.keys,
                    f"{stage} {kind} users": hashes.users,
                }
                latest[f"{stage} {kind}"] = hashes.latest
    header = {
        "format_version": FORMAT_VERSION,
        "weights": record.weights,
        "drop_users": record.dropped_users,
        "samples": record.report["samples"],
        "latest": latest,
    }
    np.savez(file, header=np.bytes_(json.dumps(header)), allow_pickle=False, **arrays)


def with_personal(record: TrainingRecord, file: Path, folder: Path) -> TrainingRecord:
    """Return the record with its personal part, if the file is there and is this model's."""
    if not file.is_file():
        return record
    try:
        with file.open("rb") as opened:
            arrays = dict(np.lib.npyio.NpzFile(opened, allow_pickle=False))
        header = json.loads(arrays["header"].item())
    except (zipfile.BadZipFile, KeyError, ValueError):
        raise ValueError(f"{file} is damaged. Copy it again, or delete it.") from None
    check_version(header["format_version"], file)
    if header["weights"] != record.weights:
        return record

    def completed(own: TrainingRecord, stage: str) -> TrainingRecord:
        hashes: dict[str, Any] = {
            kind: EventHashes(
                arrays[f"{name} keys"], arrays[f"{name} users"], header["latest"][name]
            )
            for kind in ("held_out", "events")
            if (name := f"{stage} {kind}") in header["latest"]
        }
        dropped = {"drop_users": header["drop_users"]} if header["drop_users"] else {}
        return replace(
            own,
            read_options=own.read_options | dropped,
            report=own.report | {"samples": header["samples"]},
            learned=replace(own.learned, **hashes),
        )

    tested = record.tested and (record.tested[0], completed(record.tested[1], "tested"))
    return replace(completed(record, "saved"), tested=tested, folder=folder.absolute())


def _public(record: TrainingRecord) -> dict[str, Any]:
    until = record.learned.until
    return {
        **{name: getattr(record, name) for name in _PUBLIC},
        "read_options": {n: v for n, v in record.read_options.items() if n != "drop_users"},
        "report": record.report | {"samples": []},
        "settings": record.settings.as_arguments(),
        "later": [*map(str, record.learned.later)],
        "until": None if until is None else str(until),
    }


def _from_public(content: dict[str, Any]) -> TrainingRecord:
    until, content["settings"] = content.pop("until"), RunSettings.of(**content["settings"])
    later = tuple(map(np.datetime64, content.pop("later")))
    return TrainingRecord(learned=Learned(until and np.datetime64(until), later=later), **content)


def _from_format_1(content: dict[str, Any], assets: Path | zipfile.Path) -> TrainingRecord:
    """Read format 1, which kept everything in the model's file and nested the tested model's."""
    keys = np.load(io.BytesIO((assets / _FORMAT_1_HASHES).read_bytes()), allow_pickle=False)
    latest, report, options = content.pop("latest"), content["report"], content["read_options"]
    learned = Learned(events=EventHashes(keys, np.zeros_like(keys), latest))
    if latest is not None and "-" in report["data"]["period"][1][1:]:  # The log had dates.
        is_cut_at_a_time = report["refit"] or report["split"]["kind"] == "time"
        until = np.datetime64(int(latest), "ms").astype("datetime64[us]")
        learned = Learned(until, None, None if is_cut_at_a_time else learned.events)
    for name in {"drop_users", "drop_items"} & options.keys():
        options[name] = [*map(respelled, options[name])]
    content |= {"split_kind": report["split"]["kind"], "run_id": report.get("run_id")}
    content |= {"cut_short": report["cut_short"], "settings": RunSettings(**report["optimizer"])}
    record = TrainingRecord(
        learned=learned, num_dropped=len(options.get("drop_users", ())), **content
    )
    if not (assets / _TESTED).is_file():
        return record
    stripped = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO((assets / _TESTED).read_bytes())) as old,
        zipfile.ZipFile(stripped, "w") as new,
    ):
        tested = read_public(zipfile.Path(old, "assets/"))
        for name in old.namelist():
            if not name.endswith((_RECORD, _FORMAT_1_HASHES, "/")):
                new.writestr(name, old.read(name))
    return replace(record, tested=(stripped.getvalue(), tested) if tested else None)
