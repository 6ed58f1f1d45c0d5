"""A model and its export tell nothing of any user, and still are never tested on what they know."""

import io
import json
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import kseqrec
from kseqrec.data.event_hashes import hashes_of
from kseqrec.ranking import NothingToEvaluate
from kseqrec.serving import ReleaseRefused
from tests.helpers import ROOT, cli

pytestmark = pytest.mark.usefixtures("eagerly", "plain_page")

TINY = {"hidden_dim": 4, "num_layers": 1, "max_length": 8, "epochs": 1, "batch_size": 512}
TINY |= {"event_features": []}
STORED = ROOT / "tests" / "stored" / "format_1"


def noise(num_users=120, first_day=0, name="person-{}@example.org"):
    random, size = np.random.default_rng(first_day), 20 * num_users
    seconds = random.integers(100 * 86_400, size=size) + first_day * 86_400 + 1_600_000_000
    users = [name.format(f"{number:04}") for number in range(num_users)]
    return pd.DataFrame(
        {"user": users * 20, "item": random.integers(60, size=size), "time": seconds}
    )


def train(events, out=None, start_from=None, refit=True, split=None, **reading):
    settings = TINY if start_from is None else {"epochs": 1, "start_from": start_from}
    log = kseqrec.read_events(events, **reading)
    return kseqrec.train(log, out, refit=refit, split=split, **settings)


def members(content, prefix=""):
    """Every file of an archive, and of the archives in it."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for name in archive.namelist():
            if name.endswith(".keras"):
                yield from members(archive.read(name), f"{name}/")
            elif not name.endswith("/"):
                yield prefix + name, archive.read(name)


def assert_impersonal(file):
    found = dict(members(file.read_bytes()))
    assert {name.rpartition("/")[2] for name in found} == {
        *("metadata.json", "config.json", "model.weights.h5", "kseqrec.json", "record.json")
    }
    assert not any(b"person-" in content for content in found.values())
    record = json.loads(found["assets/record.json"])
    assert record["report"]["samples"] == record.get("tested", record)["report"]["samples"] == []
    return found


@pytest.mark.parametrize("reading", [{}, {"order": "time"}, {"split": "last"}])
def test_a_model_is_the_same_whatever_its_users_are_called(reading, tmp_path):
    files = []
    for number, name in enumerate(["person-{}@example.org", "person-{}-under-another-id"]):
        model = train(
            noise(name=name), tmp_path / str(number), drop_users=[name.format("0003")], **reading
        )
        assert model.record.report["samples"]
        files.append(assert_impersonal(tmp_path / str(number) / "model.keras"))
    for name in ("assets/record.json", "model.weights.h5"):
        assert len(files[0][name]) == len(files[1][name])
    assert files[0]["assets/record.json"] == files[1]["assets/record.json"]


@pytest.mark.slow
def test_a_model_does_not_grow_with_the_events():
    small, large = (len(train(noise(size), order="time").to_bytes()) for size in (120, 1200))
    assert large - small < 1000


@pytest.mark.slow
def test_whoever_was_dropped_stays_dropped_and_leaves_the_record(tmp_path):
    events, (ann, ben) = noise(), (f"person-000{n}@example.org" for n in (1, 2))
    events.loc[events["user"] == ann, "item"] = 99
    train(events, tmp_path / "first", order="time", drop_users=ann)
    second = train(events, tmp_path / "second", tmp_path / "first", order="time", drop_users=ben)
    assert (second.record.report["data"]["users"], "99" in second.catalog) == (118, False)

    record = kseqrec.load(tmp_path / "second").record
    assert record.dropped_users == [ann, ben]
    assert not np.isin(hashes_of([ann, ben], "user"), record.learned.events.users).any()
    assert_impersonal(tmp_path / "second" / "model.keras")
    events.to_csv(tmp_path / "events.csv")
    lists = cli(
        "recommend second events.csv -k 1 --drop-users person-0003@example.org", cwd=tmp_path
    )
    assert len(lists.out.splitlines()) == 1 + 117

    (tmp_path / "second" / "personal-data.npz").unlink()
    with pytest.raises(ValueError, match="Users were dropped"):
        train(events, start_from=tmp_path / "second", order="time")


@pytest.mark.parametrize("reading", [{}, {"order": "time"}])
def test_users_with_new_ids_bring_no_learned_event_into_a_test(reading):
    events = noise()
    model, is_renamed = train(events, **reading), events["user"] < "person-0048"
    renamed = events.assign(user=events["user"].mask(is_renamed, "joined-" + events["user"]))
    with pytest.raises(NothingToEvaluate):
        kseqrec.evaluate(model, kseqrec.read_events(renamed, **reading))
    later = pd.concat([renamed, renamed[:120].assign(item=60, time=1_610_000_000)])
    with pytest.warns(UserWarning, match="does not know the ids of 120 of 120"):
        kseqrec.evaluate(model, kseqrec.read_events(later, **reading))


def test_without_its_folder_a_model_knows_its_own_test_and_refuses_to_guess_at_others(tmp_path):
    model = train(noise(), refit=False, order="time")
    model.save(tmp_path / "alone.keras")
    alone, log = kseqrec.load(tmp_path / "alone.keras"), kseqrec.read_events(noise(), order="time")
    assert kseqrec.evaluate(alone, log) == model.record.report["test"]
    with pytest.raises(ValueError, match=r"personal-data\.npz"):
        kseqrec.evaluate(alone, log.leave_one_out().validation)


def test_a_model_of_format_1_opens_whole_and_is_stripped_when_it_is_saved_again(tmp_path):
    rows = [
        (f"person-{user}@example.org", (user + step * (1 + user % 3)) % 12 + 100, step)
        for user in range(30)
        for step in range(7)
    ]
    events = pd.DataFrame(rows, columns=["user", "item", "step"])
    old = kseqrec.load(STORED / "undated.keras")
    kseqrec.workflows.save(old, tmp_path)
    assert_impersonal(tmp_path / "model.keras")
    for model in (old, kseqrec.load(tmp_path)):
        assert model.record.dropped_users == ["person-7@example.org"]
        assert len(model.record.report["samples"]) == 5
        known = kseqrec.data.read_again(events[events["step"] < 6], model.record.read_options)
        stored = model.record.report["test"]
        assert kseqrec.evaluate(model.as_tested(), known).items() >= stored.items()
        with pytest.raises(NothingToEvaluate):
            kseqrec.evaluate(model, known)
        later = kseqrec.data.read_again(events, model.record.read_options)
        assert kseqrec.evaluate(model, later).num_targets == 29
        assert "101.0" not in kseqrec.recommend(model, [[102]], 99, excluded=[101])["item"].tolist()


@pytest.mark.slow
def test_a_checkpoint_of_format_1_is_resumed(tmp_path):
    (tmp_path / "checkpoint").mkdir()
    shutil.copy(STORED / "training.kseqrec.npz", tmp_path / "checkpoint")
    with np.load(STORED / "training.kseqrec.npz") as arrays:
        (first_epoch,) = json.loads(str(arrays["header"]))["position"]["curve"]
    settings = {"hidden_dim": 4, "num_layers": 1, "max_length": 3, "model": "sasrec", "epochs": 2}
    model = kseqrec.train(kseqrec.datasets.simulate(12, 20, 8), tmp_path, resume=True, **settings)
    assert model.record.report["curve"][0] == first_epoch


@pytest.mark.slow
def test_an_export_carries_no_personal_data_and_its_gate_still_judges_undated_logs(tmp_path):
    tf.config.run_functions_eagerly(False)  # An export is traced.
    old, new = noise(), pd.concat([noise(), noise(first_day=100)[:240]])
    first = train(old, tmp_path / "first", order="time", drop_users="person-0003@example.org")
    version = kseqrec.export(first, served := tmp_path / "served")
    assert_impersonal(version / "assets.extra" / "model.keras")
    files = [file for file in served.rglob("*") if file.is_file()]
    assert not any(b"person-" in file.read_bytes() or file.suffix == ".npz" for file in files)

    def ruined(model):
        model.counts.term_weights.assign(np.full(len(model.blend), -9.0))
        return model

    def judgement(model):
        with pytest.raises(ReleaseRefused) as refusal:
            kseqrec.export(model, served, gate=new)
        return str(refusal.value)

    assert "on 233 targets" in judgement(ruined(kseqrec.load(tmp_path / "first")))
    unrelated = ruined(train(old[:-1], order="time", drop_users="person-0003@example.org"))
    assert "on 233 targets" in judgement(unrelated)
    shutil.rmtree(tmp_path / "first")
    assert "moved or replaced" in judgement(unrelated)


def test_a_further_fit_goes_on_record():
    model, log = train(noise()), kseqrec.read_events(pd.concat([noise(), noise(first_day=100)]))
    assert kseqrec.evaluate(model, log).num_targets == 2400
    model.compile()
    model.fit(log.with_catalog(model.catalog).to_dataset(512, max_length=8), verbose=0)
    assert model.as_tested() is model
    with pytest.raises(NothingToEvaluate):
        kseqrec.evaluate(model, log)
