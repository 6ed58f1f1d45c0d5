import functools
import gc
import os
from pathlib import Path

import keras
import pytest
from hypothesis import settings

import kseqrec
from kseqrec.data import EventLog
from tests.helpers import LIGHTLY, SKUS, SMALL, fitting_in_full, running_eagerly

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

# Tracing makes millions of objects, and each full collection would walk all of TensorFlow's.
gc.freeze()
gc.set_threshold(100_000, 50, 50)
# Steps are tiny here, so compiling them well would take longer than running them badly.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")
_compile = kseqrec.models.Task.compile
if keras.backend.backend() == "tensorflow":
    import tensorflow as tf

    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    kseqrec.models.Task.compile = functools.partialmethod(_compile, jit_compile=False)
    for patch in LIGHTLY:
        patch.start()


def pytest_itemcollected(item):
    """These packages' examples train or export whole models."""
    if item.nodeid.startswith(("kseqrec/workflows", "kseqrec/tuning", "kseqrec/serving")):
        item.add_marker(pytest.mark.slow)


@pytest.fixture
def with_xla(monkeypatch):
    """Lets `compile` have its own default, XLA, which costs seconds for each model."""
    monkeypatch.setattr(kseqrec.models.Task, "compile", _compile)


@pytest.fixture(autouse=True)
def _seed():
    keras.utils.set_random_seed(0)
    gc.freeze()  # `train` collects, and would walk all that earlier tests have left.


@pytest.fixture
def eagerly():
    with running_eagerly():
        yield


@pytest.fixture(scope="module")
def in_full():
    with fitting_in_full():
        yield


@pytest.fixture
def plain_page(monkeypatch):
    monkeypatch.setattr("kseqrec.workflows.folder.render", str)  # Its plots take a while.


@pytest.fixture(scope="session")
def public_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data files are not beside the checkout")
    return folder


@pytest.fixture(scope="session")
def paper_data(public_data):
    return public_data / "s3rec"


@pytest.fixture(scope="session")
def cycle_model():
    """Trained on users who cycle through sku-1 to sku-6. It reads 5 events, and has attributes."""
    keras.utils.set_random_seed(0)
    histories = {user: [SKUS[(user + step) % 6] for step in range(8)] for user in range(96)}
    catalog = kseqrec.Catalog(SKUS, {"sku-1": ["red", "small"], "sku-2": ["red"]})
    model = kseqrec.models.SASRec(catalog, **SMALL, max_length=5)
    model.compile(keras.optimizers.Adam(0.01))
    model.fit(EventLog.from_histories(histories).to_dataset(16, max_length=5), epochs=8, verbose=0)
    return model


@pytest.fixture(scope="session")
def simulated():
    return kseqrec.datasets.simulate(num_users=600, num_items=100)


@pytest.fixture(scope="session")
def simulated_model(simulated):
    keras.utils.set_random_seed(0)
    model = kseqrec.models.SASRec(
        simulated.catalog, **{**SMALL, "hidden_dim": 32}, num_negatives=32
    )
    model.compile(keras.optimizers.Adam(0.01))
    model.fit(simulated.leave_one_out().train.to_dataset(8), epochs=90, verbose=0)
    return model
