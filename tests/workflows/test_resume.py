import json
import os
import resource
import signal
from contextlib import contextmanager

import keras
import numpy as np
import pandas as pd
import pytest

import kseqrec
from kseqrec import time_limit
from kseqrec.models import Diverged
from kseqrec.settings import MODELS
from kseqrec.workflows import Interrupted, checkpoints, controls, fitting
from kseqrec.workflows.digests import digest_of
from tests.helpers import cli

pytestmark = pytest.mark.usefixtures("eagerly", "plain_page")

LOG = kseqrec.datasets.simulate(12, 20, 8)
DOMAINS = kseqrec.datasets.simulate_domains({"books": 2, "films": 1}, None, 12, 10, 8)
TINY = {"hidden_dim": 8, "num_layers": 1, "max_length": 12, "num_negatives": 8, "batch_size": 4}


class Killed(BaseException):
    """Nothing catches it, so the folder is left as after a kill."""


@pytest.fixture
def kill_after(monkeypatch):
    """Every round is written. The returned function sets how many more the run survives."""
    write, left = checkpoints.Checkpoints.write, [np.inf]

    def write_then_die(*arguments):
        write(*arguments)
        left[0] -= 1
        if not left[0]:
            raise Killed

    monkeypatch.setattr(checkpoints, "_REST", 0)
    monkeypatch.setattr(checkpoints.Checkpoints, "write", write_then_die)
    return lambda rounds: left.__setitem__(0, rounds)


def train(out, log=LOG, **changes):
    log = DOMAINS if changes.get("model") == "cgrec" else log
    return kseqrec.train(log, out, **{"epochs": 4, "refit": False, **TINY, **changes})


def assert_same(first, second):
    assert first.record.report == second.record.report
    for one, other in zip(first.get_weights(), second.get_weights(), strict=True):
        np.testing.assert_array_equal(one, other)


def at_step(number, act):
    steps = iter(range(1, 10**6))
    return keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda *_, **__: act() if next(steps) == number else None
    )


@pytest.mark.parametrize("method", [name for name in MODELS if name != "sasrec"])  # In KSeqRec.
@pytest.mark.slow
def test_tr5_a_second_run_and_a_resumed_one_end_as_the_first(method, tmp_path, kill_after):
    first = train(tmp_path / "first", model=method)
    assert_same(first, train(tmp_path / "second", model=method))
    kill_after(2 + (method == "s3rec"))  # Its pre-training has a round too.
    with pytest.raises(Killed):
        train(tmp_path / "third", model=method)
    epochs = []
    watch = keras.callbacks.LambdaCallback(on_epoch_begin=lambda epoch, logs: epochs.append(epoch))
    assert_same(first, train(tmp_path / "third", model=method, resume=True, callbacks=[watch]))
    assert epochs[0] == 2
    files = ["model.keras", "personal-data.npz", "report.html", "report.json"]
    assert sorted(os.listdir(tmp_path / "third")) == files


@pytest.mark.slow
def test_a_run_that_is_killed_after_every_round_of_every_phase(tmp_path, kill_after, monkeypatch):
    monkeypatch.setattr(fitting, "_MAX_ROUND_STEPS", 1)  # As if an epoch were long.
    monkeypatch.setattr(kseqrec.layers.common, "LARGE_TABLE", 10)
    settings = {"model": "s3rec", "epochs": 1, "refit": True}
    unbroken, phases = train(tmp_path / "unbroken", **settings), set()
    assert [row["epoch"] for row in unbroken.record.report["curve"]] == [0.5, 1]
    while True:
        kill_after(1)
        try:
            resumed = train(tmp_path / "broken", resume=True, **settings)
            break
        except Killed:
            phases |= {file.name for file in checkpoints.files_in(tmp_path / "broken")}
    assert len(phases) == 3
    assert_same(unbroken, resumed)
    assert_same(unbroken, train(tmp_path / "broken", resume=True, **settings))  # Nothing is left.
    with pytest.raises(FileExistsError, match="from other data or settings"):
        train(tmp_path / "broken", resume=True, seed=1, **settings)


def test_an_unfinished_run_is_neither_lost_nor_mixed_with_another(tmp_path, kill_after):
    kill_after(1)
    with pytest.raises(Killed):
        train(tmp_path)
    with pytest.raises(FileExistsError, match="unfinished run"):
        train(tmp_path)
    with pytest.raises(FileNotFoundError, match="unfinished run"):
        kseqrec.load(tmp_path)
    shorter = LOG.keep_events(np.arange(len(LOG)) > 0)
    for changes, message in [
        ({"log": shorter}, "had other events"),
        ({"epochs": 5}, "had epochs 4, not 5"),
        ({"model": "sasrec"}, "had model kseqrec, not sasrec"),
        ({"dropout": 0.1}, "had dropout by default, not 0.1"),
    ]:
        with pytest.raises(ValueError, match=message):
            train(tmp_path, resume=True, **changes)

    (file,) = checkpoints.files_in(tmp_path)
    whole = file.read_bytes()
    for content in (whole[: len(whole) // 2], b"", b"user,item\n"):
        file.write_bytes(content)
        with pytest.raises(ValueError, match="not a whole checkpoint"):
            train(tmp_path, resume=True)
    np.savez(file, header=json.dumps({"format_version": 99}))
    with pytest.raises(ValueError, match=r"format version 99.*Upgrade"):
        train(tmp_path, resume=True)
    assert train(tmp_path, overwrite=True, epochs=1).record.report["kept_epoch"] == 1


@pytest.mark.slow
def test_ctrl_c_keeps_the_best_model_so_far_and_the_run_can_still_be_finished(tmp_path):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        ctrl_c = at_step(4, lambda: signal.raise_signal(signal.SIGINT))
        with pytest.raises(Interrupted) as stop:
            train(tmp_path / "run", refit=True, callbacks=[ctrl_c])
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)
    assert_same(stop.value.model, kseqrec.load(tmp_path / "run"))
    report = stop.value.model.record.report
    assert (report["cut_short"], report["refit"]) == ("interrupt", False)
    best = max(report["curve"], key=lambda row: row["val_ndcg@10"])
    assert report["kept_epoch"] == best["epoch"] < 4
    finished = train(tmp_path / "run", refit=True, resume=True)
    assert_same(finished, train(tmp_path / "unbroken", refit=True))


def test_ctrl_c_in_the_refit_keeps_the_model_as_it_was_tested(monkeypatch):
    def run_until_ctrl_c(phase, *arguments, **options):
        phase.controls.is_interrupted = phase.name == "Refit"
        return run(phase, *arguments, **options)

    run, tested = fitting.Phase.run, train(None, epochs=1)
    monkeypatch.setattr(fitting.Phase, "run", run_until_ctrl_c)
    with pytest.raises(Interrupted) as stop:
        train(None, epochs=1, refit=True)
    assert kseqrec.item_vectors(stop.value.model).equals(kseqrec.item_vectors(tested))
    with (
        pytest.warns(UserWarning, match="Ctrl-C stopped"),
        pytest.raises(ValueError, match="available"),
    ):
        kseqrec.export(stop.value.model, "unused", available=[])  # Refused, which saves the time.


def test_ctrl_c_leaves_a_finished_model_alone(tmp_path):
    finished, before = (
        train(tmp_path, epochs=1),
        signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    ctrl_c = at_step(1, lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(Interrupted) as stop:
        train(tmp_path, epochs=1, seed=1, overwrite=True, callbacks=[ctrl_c])
    signal.signal(signal.SIGINT, before)
    assert_same(finished, kseqrec.load(tmp_path))
    assert_same(stop.value.model, kseqrec.load(tmp_path / "unfinished"))


def test_a_users_callback_may_stop_training_before_its_first_validation():
    stop = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: setattr(stop.model, "stop_training", True)
    )
    report = train(None, epochs=40, refit=True, callbacks=[stop]).record.report
    assert (report["kept_epoch"], report["refit"]) == (1, True)


def test_a_backbone_is_known_again_by_its_design_and_its_weights():
    first, second = (kseqrec.models.Backbone.create(LOG.catalog, hidden_dim=8) for _ in range(2))
    assert digest_of(first) != digest_of(second)
    second.set_weights(first.get_weights())
    assert digest_of(first) == digest_of(second)


@pytest.mark.slow
def test_a_time_limit_shrinks_the_schedule_and_covers_the_refit(tmp_path, monkeypatch):
    class Clock:
        now = 0.0

        def monotonic(self):
            return self.now

    clock, rates, step = Clock(), [], kseqrec.models.Task.train_step

    def slow_step(model, data):
        clock.now += 1
        rates.append(float(model.optimizer.learning_rate))
        return step(model, data)

    for module in (time_limit, controls, fitting, kseqrec.workflows.finishing):
        monkeypatch.setattr(module, "time", clock)
    monkeypatch.setattr(kseqrec.models.Task, "train_step", slow_step)
    limit = time_limit.TimeLimit(50, started=0)
    report = train(None, epochs=1000, refit=True, max_time=limit).record.report
    assert 25 < clock.now <= 50
    assert (report["cut_short"], report["refit"]) == ("time_limit", True)
    main = rates[: 2 * len(report["curve"]) - 1]
    assert main[-1] < max(main) / 10


def test_a_loss_that_turns_nan_stops_the_run_and_leaves_no_model(tmp_path):
    events = {"user": np.repeat(LOG.users, LOG.lengths), "item": LOG.item_ids, "time": LOG.times}
    pd.DataFrame(events).to_csv(tmp_path / "events.csv", index=False)
    outcome = cli("train events.csv --out run --learning-rate 1e30", status=1, cwd=tmp_path)
    assert "too high a learning rate, so lower --learning-rate" in outcome.err
    assert not (tmp_path / "run" / "model.keras").exists()

    model = kseqrec.models.SASRec(LOG.catalog, hidden_dim=8, num_layers=1)
    model.backbone.encoder.norm.gamma.assign(np.full(8, np.nan))
    model.compile()
    with pytest.raises(Diverged, match="the loss of next_item is not finite"):
        model.fit(LOG.to_dataset(), verbose=0)
    for store in (model.save, lambda path: kseqrec.export(model, path)):
        with pytest.raises(Diverged):
            store(tmp_path / "ruined.keras")
    assert not (tmp_path / "ruined.keras").exists()


@contextmanager
def full_disk(room):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.slow
def test_on_a_full_disk_every_file_stays_as_it_was(tmp_path):
    model = train(tmp_path / "run", epochs=1)
    (tmp_path / "next.csv").write_text("the last good lists")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for write in (
        lambda: train(tmp_path / "run", overwrite=True),
        lambda: kseqrec.workflows.save(model, tmp_path / "run", overwrite=True),
        lambda: model.save(tmp_path / "run" / "model.keras"),
        lambda: kseqrec.export(model, tmp_path / "served"),
    ):
        with full_disk(4000), pytest.raises(OSError, match="File too large"):
            write()
    with full_disk(100):
        cli("similar run --out next.csv", status=1, cwd=tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before
