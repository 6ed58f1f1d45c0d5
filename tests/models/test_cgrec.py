import copy
import gc
import weakref

import numpy as np
import pytest

import kseqrec
from kseqrec import layers
from kseqrec.models import CGRec, S3RecPretrainer, Task, batch_inputs
from kseqrec.serving.check import operations_in
from tests.helpers import SMALL, array, ints, scramble
from tests.serving.test_every_model import CORE_OPERATIONS

CATALOG = kseqrec.Catalog(
    [*"abcde"],
    domains=dict(zip("abcde", "ppqqq", strict=True)),
    categories={"a": ["s", "u"], "b": ["t", "u"], "c": ["s"]},
)
BATCH = {"item_ids": ints([[2, 4]]), "segment_ids": ints([[1, 1]]), "target_ids": ints([[0, 3]])}


def own_task():
    backbone, inputs = kseqrec.models.Backbone.create(CATALOG, **SMALL), batch_inputs(*BATCH)
    (query,) = layers.HierarchicalPredictor(1)(backbone(inputs["item_ids"], inputs["segment_ids"]))
    objective = layers.NextItemObjective(backbone.item_embedding)
    return Task(backbone, inputs, {"next_item": objective(query, inputs["target_ids"])})


@pytest.mark.parametrize(
    "make",
    [
        lambda: CGRec(CATALOG, **SMALL),
        lambda: CGRec(CATALOG, preset="paper", loss="softmax", **SMALL),
        lambda: CGRec(CATALOG, backbone=S3RecPretrainer(CATALOG, **SMALL).backbone),
        lambda: CGRec(kseqrec.Catalog([*"abcde"]), **SMALL),
        own_task,
    ],
    ids=["default", "paper", "a backbone without levels", "a plain catalogue", "composed"],
)
def test_recommendations_are_the_scores_that_the_item_level_is_trained_on(make):
    model = copy.deepcopy(scramble(make()))
    best = kseqrec.recommend(model, [["a", "c"]], exclude_seen=False).set_index("item")["score"]
    chance = np.exp(best["b"]) / np.exp(best).sum()
    assert float(model(BATCH)["next_item"]) == pytest.approx(-np.log(chance), rel=1e-4)


def in_domain(model, history, domain):
    best = kseqrec.recommend(model, [history], exclude_seen=False, domain=domain)
    return best.set_index("item")["score"].sort_index()


def test_a_request_for_a_domain_gets_the_scores_that_are_trained_within_it():
    model = scramble(CGRec(CATALOG, num_negatives=200_000, **SMALL))
    chances = np.exp(in_domain(model, ["a", "c"], "p"))
    expected = -np.log(chances["b"] / chances.sum())
    assert float(model(BATCH)["in_domain"]) == pytest.approx(expected, rel=0.02)
    for copied in (copy.deepcopy(model), model.for_catalog(CATALOG.select([*"edcba"]))):
        np.testing.assert_allclose(np.exp(in_domain(copied, ["a", "c"], "p")), chances, rtol=1e-5)


def test_other_domains_events_cannot_crowd_out_those_of_the_domain_asked_for():
    model = scramble(CGRec(CATALOG, max_length=2, **SMALL))
    one, other = ([first, *"cde" * 9] for first in "ab")
    assert not np.allclose(in_domain(model, one, "p"), in_domain(model, other, "p"))
    np.testing.assert_array_equal(in_domain(model, one, "q"), in_domain(model, other, "q"))


@pytest.mark.slow
def test_the_export_and_a_model_on_the_same_backbone_each_use_their_own_head(tmp_path):
    model = scramble(CGRec(CATALOG, **SMALL))
    best = kseqrec.recommend(model, [["a", "c"]])
    headless = kseqrec.models.SASRec(CATALOG, backbone=model.backbone)
    assert not np.allclose(kseqrec.recommend(headless, [["a", "c"]])["score"], best["score"])
    request = {"history": ["a\tc", "a\tc", ""], "k": [3] * 3, "domain": ["", "q", "q"]}
    request |= {name: [""] * 3 for name in ("excluded", "allowed", "category")}
    with kseqrec.serving.LoadedExport(kseqrec.export(model, tmp_path)) as served:
        scores = served.ask("recommend", exclude_seen=[True] * 3, **request)["scores"]
        assert operations_in(served.graph) <= set(CORE_OPERATIONS.split())
    in_domain = kseqrec.recommend(model, [["a", "c"]], domain="q")
    np.testing.assert_allclose(scores[0], best["score"], rtol=1e-4)
    np.testing.assert_allclose(scores[1, :2], in_domain["score"], rtol=1e-4)


def test_each_level_has_a_loss_under_the_domains_weight_unless_the_target_lacks_it():
    model = scramble(CGRec(CATALOG, level_weight=0.5, num_negatives=200_000, **SMALL))
    batch = {**BATCH, "target_ids": ints([[0, 4]])}  # "c" has no third level.
    losses = {name: float(loss) for name, loss in model(batch).items()}
    assert [losses[f"level_{level}"] == 0 for level in (1, 2, 3)] == [False, False, True]
    levels, items = losses["level_1"] + losses["level_2"], losses["next_item"] + losses["in_domain"]
    assert float(sum(model.losses)) == pytest.approx(items + 0.5 * levels)
    model.get_layer("domain_weights").factors.assign([7, 3])
    tripled = {name: float(array(loss)) / 3 for name, loss in model(batch).items()}
    assert tripled == pytest.approx(losses, rel=1e-5, abs=0.02)  # Negatives are drawn anew.


def test_the_paper_preset():
    model = CGRec(CATALOG, preset="paper")
    objectives = [layer for layer in model.layers if isinstance(layer, layers.Objective)]
    assert [(layer.loss, layer.weight) for layer in objectives] == [("bpr", 1)] * 4
    assert not model.get_layer("predictor").residual
    items = model.backbone.item_embedding
    assert (items.use_categories, items.score_ids_only) == (True, True)


def test_ranking_does_not_keep_a_model_alive():
    model = CGRec(CATALOG, **SMALL)
    kseqrec.recommend(model, [["a"]])
    backbone = weakref.ref(model.backbone)
    del model
    gc.collect()
    assert backbone() is None


def test_a_backbone_that_lacks_the_catalogues_levels_is_refused():
    backbone = kseqrec.models.Backbone.create(kseqrec.Catalog([*"abcde"]), **SMALL)
    with pytest.raises(ValueError, match="other domains or categories"):
        CGRec(CATALOG, backbone=backbone)
