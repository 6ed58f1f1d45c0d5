import contextlib
import io
import json
import shlex
import subprocess
import sys
import warnings
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from keras import ops

from kseqrec.cli import main
from kseqrec.data import EventLog
from kseqrec.ranking import Popularity

ROOT = Path(__file__).parents[1]
SKUS = [f"sku-{number}" for number in range(1, 7)]
SMALL = {"hidden_dim": 16, "num_layers": 1, "dropout": 0.1}


def array(tensor):
    return np.asarray(ops.convert_to_numpy(tensor))


def histories(log):
    return {user: log.history(user) for user in log.users}


def ints(values):
    return np.array(values, "int32")


def scramble(layer):
    """Give every weight a sizeable value, so that zero biases and tiny kernels hide nothing."""
    random = np.random.default_rng(0)
    for weight in layer.trainable_weights:
        weight.assign(random.normal(0, 0.4, weight.shape))
    return layer


def fixed_scores(scores):
    """A model that gives each item the same score for everyone."""
    events = [item for item, score in scores.items() for _ in range(score)]
    return Popularity(EventLog.from_histories({"anyone": events}))


def holdout(*histories, catalog=None):
    """Each history's last item becomes its target."""
    split = EventLog.from_histories(dict(enumerate(map(list, histories))), catalog).leave_one_out()
    return split.test


def run_python(*arguments, cwd=None):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, check=False)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


@dataclass
class Outcome:
    out: str
    err: str


def cli(command, status=0, cwd="."):
    """Run a command line in this process, which has TensorFlow loaded already."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.chdir(cwd), contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        found = main(shlex.split(command))
    assert found == status, err.getvalue()
    return Outcome(out.getvalue(), err.getvalue())


def ask_without_keras(requests, scratch):
    """Return the reply to each labelled (version, signature, fields), from a new process."""
    (file := scratch / "requests.json").write_text(json.dumps(requests, default=str))
    return json.loads(run_python(ROOT / "tests" / "serving" / "ask_saved_model.py", file))


@contextlib.contextmanager
def running_eagerly():
    """For tests of wiring on a few batches, where compiling would take most of the time."""
    import tensorflow as tf

    tf.config.run_functions_eagerly(True)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Even though the `tf.config")
            yield
    finally:
        tf.config.run_functions_eagerly(False)


# The second step and the choice of the baselines' settings each take seconds to trace, so `train`
# leaves them out in the tests that are about something else.
LIGHTLY = [
    mock.patch("kseqrec.ranking.blending._FOR_SECOND_STEP", (np.inf, np.inf)),
    mock.patch("kseqrec.report.rules._FEWEST_TARGETS", np.inf),
]


@contextlib.contextmanager
def fitting_in_full():
    for patch in LIGHTLY:
        patch.stop()
    try:
        yield
    finally:
        for patch in LIGHTLY:
            patch.start()


def visits(log):
    """Each user's visits, with the ids of each joined into one text."""
    parts = np.split(log.catalog.decode(log.item_ids), log.visit_offsets[1:-1])
    bounds = np.searchsorted(log.visit_offsets, log.offsets)
    return {u: [*map("".join, parts[bounds[n] : bounds[n + 1]])] for n, u in enumerate(log.users)}


def shoppers(num_users=60, num_visits=8):
    """A table of weekly baskets: two of a user's four staples, and any pair that goes together."""
    random, rows = np.random.default_rng(0), []
    for user in range(num_users):
        staples = random.choice(40, 4, replace=False)
        for week in range(num_visits):
            pair = 40 + 2 * random.integers(20)
            items = [*random.choice(staples, 2, replace=False), pair, pair + 1]
            day = np.datetime64("2024-01-01") + 7 * week + user % 7
            rows += [(f"u{user}", f"i{item}", day) for item in items]
    return pd.DataFrame(rows, columns=["user", "item", "time"])
