"""Every model on a log with visits."""

import keras
import numpy as np
import pytest

import kseqrec
from kseqrec import models
from kseqrec.batches import VISIT_GOES_ON
from kseqrec.data.rows import rows_of
from tests.helpers import SMALL, array, scramble, shoppers

TABLE = shoppers().assign(aisle=lambda table: table["item"].str[1])
ITEMS = TABLE[["item", "aisle"]].drop_duplicates().assign(kind=lambda own: own["item"].str[-1])
LOG = kseqrec.read_events(TABLE, ITEMS, domain="aisle", hierarchy="kind")


def test_a_targets_state_in_training_is_the_one_that_a_request_gets():
    """So it holds nothing of the target's own visit, of later ones, or of a row's other users."""
    model = scramble(models.SASRec(LOG.catalog, **SMALL, max_length=20))
    rows = rows_of(LOG, 20, packed=True)
    items, segments = rows["item_ids"][:1], rows["segment_ids"][:1]
    states, asked = array(model.backbone(items, segments))[0], {}
    for column in np.flatnonzero(rows["target_ids"][0]):
        is_own = segments[0, : column + 1] % VISIT_GOES_ON == segments[0, column] % VISIT_GOES_ON
        ids = LOG.catalog.decode(items[0, : column + 1][is_own]).tolist()
        asked[column] = [ids[start : start + 4] for start in range(0, len(ids) - 3, 4)]
    assert segments.max() % VISIT_GOES_ON > 1
    vectors = kseqrec.ranking.user_vectors(model, asked)
    np.testing.assert_allclose(states[list(asked)], vectors, atol=1e-4)


def test_a_request_reads_as_many_visits_as_the_window_however_long_they_are():
    model, ids = scramble(models.SASRec(LOG.catalog, **SMALL, max_length=3)), LOG.catalog.items
    long = [list(ids[:30]), list(ids[30:60])]
    asked = [[["i1"], *long], [["i2"], *long], [["i5"], ["i2"], *long]]
    one, other, longer = kseqrec.ranking.user_vectors(model, asked).to_numpy()
    assert not np.allclose(one, other, atol=1e-4)
    np.testing.assert_allclose(other, longer, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["s3rec", "cl4srec", "cgrec"])
def test_each_method_trains_on_visits(name):
    model = kseqrec.train(LOG, model=name, epochs=6, refit=False, learning_rate=0.01, **SMALL)
    losses = [row["loss"] for row in model.record.report["curve"]]
    assert losses[-1] < losses[0]
    assert len(kseqrec.recommend(model, [[["i1", "i2"], ["i40"]]])) == 10


@pytest.mark.slow
def test_plain_fit_takes_visits_with_augmented_views_or_with_a_gru():
    augment = kseqrec.layers.SequenceAugmenter()
    items = kseqrec.layers.ItemEmbedding(LOG.catalog, 16)
    gru = models.Backbone(items, keras.layers.GRU(16, return_sequences=True))
    for model, options in [
        (models.KSeqRec(LOG.catalog, **SMALL), {}),
        (models.SASRec(LOG.catalog, **SMALL), {"augment": augment}),
        (models.SASRec(LOG.catalog, backbone=gru), {"packed": False}),
    ]:
        model.compile(keras.optimizers.Adam(0.01))
        losses = model.fit(LOG.to_dataset(4, **options), epochs=6, verbose=0).history["loss"]
        assert losses[-1] < losses[0]


def test_rows_of_more_visits_than_the_model_reads_are_refused():
    model = models.SASRec(LOG.catalog, **SMALL, max_length=3)
    model.compile()
    with pytest.raises(ValueError, match=r"to_dataset\(max_length=3\)"):
        model.fit(LOG.to_dataset())
