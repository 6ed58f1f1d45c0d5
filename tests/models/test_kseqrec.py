import numpy as np
import pandas as pd
import pytest

import kseqrec
from kseqrec import Catalog
from kseqrec.data import EventLog
from kseqrec.models import KSeqRec, SASRec, carry_over
from kseqrec.ranking import OwnItems, fit_blend
from tests.helpers import SMALL

CATALOG = Catalog([*"abcdef"], {"a": ["red"], "e": ["red"]})
LOG = EventLog.from_histories({1: [*"abc"], 2: [*"ab"], 3: [*"c"], 4: [*"ddf"]}, CATALOG)


def counts_alone(log):
    """A model whose network scores everything 0."""
    model = KSeqRec(log.catalog, **SMALL)
    for weight in model.trainable_weights:
        weight.assign(np.zeros(weight.shape))
    model.learns_new_items = True
    model.adapt(log)
    return model


@pytest.fixture(scope="module")
def model():
    return counts_alone(LOG)


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("followers_of_last", {"b": 0.707, "c": 0.354}),
        ("followers_of_earlier", {"b": 0.707 / 4, "c": 0.354 / 4 + 0.5 / 3, "f": 0.658 / 2}),
        ("precursors_of_earlier", {"a": 0.707 / 3}),
        ("relatives_of_last", {"e": 0.11}),
        ("own_item", {"a": 1, "b": 1, "d": 1}),
        ("own_item_recency", {"a": np.log(1 + 1 / 2), "b": np.log(3**-0.5), "d": np.log(2**-0.5)}),
        ("last_again", {"a": 1}),
        ("popularity", {**dict.fromkeys("abcd", np.log(3)), "f": np.log(2)}),
    ],
)
def test_each_term_by_hand_beside_another_row(model, term, expected):
    model.counts.term_weights.assign([name == term for name in model.blend])
    table = kseqrec.score(model, [[*"abda"], [*"ca"]], [*"abcdef"]).query(
        "user == 0 and score != 0"
    )
    assert dict(zip(table["item"], table["score"], strict=True)) == pytest.approx(
        expected, abs=1e-3
    )


def test_a_model_on_the_same_backbone_gets_no_counts(model):
    model.counts.term_weights.assign(np.ones(len(model.blend)))
    assert kseqrec.recommend(model, [["a"]])["score"].any()
    assert not kseqrec.recommend(SASRec(CATALOG, model.backbone), [["a"]])["score"].any()


def test_counts_move_to_another_catalogue_by_id(model):
    model.counts.term_weights.assign(np.arange(len(model.blend)))
    grown = carry_over(model, Catalog([*"0abcdef"], {"0": ["red"]}).completed_by(CATALOG))
    assert kseqrec.score(grown, [["e"]], ["0"])["score"][0] > 0  # A relative, without any event.
    moved = carry_over(model, CATALOG.select([*"acdef"]))
    before, after = (kseqrec.score(one, [[*"da"]], [*"acdef"]) for one in (model, moved))
    pd.testing.assert_frame_equal(after, before)


def test_what_is_taken_lately_outranks_what_once_was():
    rows = [(user, "old" if user < 60 else "new", 1_700_000_000 + user) for user in range(70)]
    log = kseqrec.read_events(
        pd.DataFrame([*rows, (0, "x", 1.699e9)], columns=["user", "item", "time"])
    )
    assert kseqrec.recommend(counts_alone(log), [["x"]], exclude_seen=True)["item"].tolist() == [
        "old",  # It follows x.
        "new",
    ]
    assert kseqrec.score(counts_alone(log), [["old", "new"]], ["old", "new"])["item"][0] == "new"


@pytest.mark.usefixtures("eagerly")
def test_fit_counts_its_own_events():
    model, split = (
        KSeqRec(CATALOG, **SMALL),
        EventLog.from_histories({1: [*"abcd"]}).leave_one_out(),
    )
    model.compile()
    dataset = split.train.with_catalog(CATALOG).to_dataset()
    model.fit(dataset, verbose=0)
    assert set(CATALOG.decode(np.unique(model.counts.link_ids.numpy()))) == {"", "a", "b"}


def test_where_people_repeat_the_blend_learns_whom_and_beats_their_own_items():
    """Users go round their own five items of 300 in any order, but never take one twice running."""
    random = np.random.default_rng(0)
    histories = {
        user: random.choice(300, 5, replace=False)[random.integers(1, 5, 30).cumsum() % 5]
        for user in range(150)
    }
    split = EventLog.from_histories(histories).leave_last(3)
    fit_blend(model := counts_alone(split.train), split.validation, exclude_seen=False)
    assert model.blend["last_again"] < -1
    ours, rule = (
        kseqrec.evaluate(one, split.test, exclude_seen=False)["ndcg@10"]
        for one in (model, OwnItems(split.train))
    )
    assert ours > 1.1 * rule

    before = model.blend
    fit_blend(model, split.validation.sample(10))
    model.adapt(split.log)
    assert model.blend == before


@pytest.mark.slow
def test_ready_made_vectors_place_items_that_training_never_met(tmp_path):
    log = kseqrec.datasets.simulate(400, 100, num_topics=5, follow=0, noise=0)
    topics = np.arange(100) % 5
    vectors = np.eye(5, 20)[topics] + np.random.default_rng(0).normal(0, 0.05, (100, 20))
    catalog = Catalog(log.catalog.items).with_vectors(log.catalog.items, vectors)
    old = log.with_catalog(catalog.select(catalog.items[:80]))
    kseqrec.train(old, tmp_path, epochs=8, refit=False, **SMALL)

    model = carry_over(kseqrec.load(tmp_path), catalog)
    best = kseqrec.recommend(model, [["item-002"] * 3], k=4, allowed=catalog.items[80:])
    assert set(best["item"]) == {"item-082", "item-087", "item-092", "item-097"}
    kept = carry_over(model, Catalog(catalog.items))  # The model itself holds the vectors.
    pd.testing.assert_frame_equal(kseqrec.item_vectors(kept), kseqrec.item_vectors(model))
    twin = Catalog([*catalog.items, "twin"]).with_vectors(["twin"], vectors[:1])
    given = carry_over(model, twin).backbone.item_embedding.features["vectors"].given.numpy()
    np.testing.assert_allclose(given[-1], given[2], atol=1e-6)  # On the first vectors' scale.
    with pytest.raises(ValueError, match="20 numbers, but these have 5"):
        carry_over(model, catalog.with_vectors(catalog.items, vectors[:, :5]))
