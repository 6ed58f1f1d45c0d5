import keras
import numpy as np
import pytest

import kseqrec
from kseqrec.data import EventLog
from kseqrec.layers import SequenceAugmenter
from kseqrec.models import CL4SRec, SASRec
from tests.helpers import SMALL, array, scramble

CERTAIN = {**SMALL, "dropout": 0}


def test_the_total_is_the_next_item_loss_plus_lambda_times_the_contrastive(simulated):
    model = CL4SRec(simulated.catalog, contrastive_weight=0.25, **SMALL)
    losses = model(next(iter(simulated.to_dataset())), training=True)
    expected = float(losses["next_item"]) + 0.25 * float(losses["contrastive"])
    assert float(sum(model.losses)) == pytest.approx(expected)


def test_lambda_0_is_sasrec(simulated):
    batch = next(iter(simulated.to_dataset()))
    plain = scramble(SASRec(simulated.catalog, **CERTAIN))
    model = scramble(CL4SRec(simulated.catalog, contrastive_weight=0, **CERTAIN))
    assert model(batch, training=True) == plain(batch, training=True)


@pytest.mark.parametrize("summary", ["items", "state", "states"])
def test_next_items_come_from_the_history_itself_and_views_change_each_step(simulated, summary):
    batch = next(iter(simulated.to_dataset()))
    model = scramble(CL4SRec(simulated.catalog, summary=summary, **CERTAIN))
    steps = [model(batch, training=training) for training in (False, True, True)]
    assert len({float(step["next_item"]) for step in steps}) == 1
    assert len({float(step["contrastive"]) for step in steps}) == 3


def test_one_users_windows_have_nothing_to_be_contrasted_with():
    log = EventLog.from_histories({"only": range(30)})
    model = CL4SRec(log.catalog, max_length=5, **SMALL)
    assert float(model(next(iter(log.to_dataset(max_length=5))), training=True)["contrastive"]) == 0


@pytest.mark.slow
def test_fit_lowers_both_losses_and_ranks_well(simulated):
    split = simulated.leave_one_out()
    model = CL4SRec(simulated.catalog, **SMALL)
    model.compile(keras.optimizers.Adam(0.01))
    history = model.fit(split.train.to_dataset(8), epochs=25, verbose=0).history
    assert all(history[name][-1] < 0.9 * history[name][0] for name in ("next_item", "contrastive"))
    baseline = kseqrec.ranking.Popularity(split.train)
    ours, theirs = (kseqrec.evaluate(m, split.test, exclude_seen=False) for m in (model, baseline))
    assert ours["ndcg@10"] > 3 * theirs["ndcg@10"]
    assert np.isfinite(array(model.backbone.item_vectors())).all()


def test_the_paper_preset(simulated):
    model = CL4SRec(simulated.catalog, preset="paper")
    objective, augmenter = model.get_layer("contrastive"), model.settings["augmenter"]
    assert (augmenter.crop, augmenter.mask, augmenter.reorder) == (0.2, 0.7, 0.2)
    assert (objective.weight, objective.temperature, objective.cosine) == (0.1, 1, False)
    assert model.settings["summary"] == "states"
    assert (model.get_layer("next_item").loss, model.backbone.encoder.positions) == (
        "sampled_softmax",
        "learned",
    )


def test_a_mask_token_that_is_an_item_is_refused(simulated):
    with pytest.raises(ValueError, match="mask_id=7 is an item"):
        CL4SRec(simulated.catalog, augmenter=SequenceAugmenter(mask_id=7))


def test_reorder_alone_needs_a_summary_that_sees_order(simulated):
    with pytest.raises(ValueError, match="summary='states'"):
        CL4SRec(simulated.catalog, augmenter=SequenceAugmenter(crop=0, mask=0))
