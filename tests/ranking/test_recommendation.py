import gc
import weakref

import numpy as np
import pandas as pd
import pytest

import kseqrec
from kseqrec import recommend
from kseqrec.data import EventLog
from tests.helpers import SKUS, SMALL, array, fixed_scores

TEN = fixed_scores({item: 10 - place for place, item in enumerate("abcdefghij")})


def test_re1_the_newest_event_is_used_and_ids_come_back(cycle_model):
    table = recommend(cycle_model, [SKUS[:3], ["sku-5"], SKUS * 2 + SKUS[:3]], exclude_seen=False)
    assert list(table.columns) == ["user", "rank", "item", "score"]
    assert table[table["rank"] == 1]["item"].tolist() == ["sku-4", "sku-6", "sku-4"]
    for _, rows in table.groupby("user"):
        assert sorted(rows["item"]) == SKUS
        assert rows["rank"].tolist() == [1, 2, 3, 4, 5, 6]
        assert rows["score"].is_monotonic_decreasing


def test_a_score_is_the_last_state_of_the_window_times_the_item_vector(cycle_model):
    backbone, history = cycle_model.backbone, [*SKUS, "sku-2"]
    state = array(backbone(backbone.catalog.encode(history[-5:])[None]))[0, -1]
    table = recommend(cycle_model, [["sku-1"], history], exclude_seen=False).query("user == 1")
    vectors = array(backbone.item_vectors())[backbone.catalog.encode(table["item"])]
    np.testing.assert_allclose(table["score"], vectors @ state, atol=1e-5)


def test_re2_seen_items_are_removed_even_beyond_the_window(cycle_model):
    assert TEN.max_length < 3
    assert "".join(recommend(TEN, [[*"abc"]], k=5)["item"]) == "defgh"
    assert "".join(recommend(TEN, [[*"abc"]], k=5, exclude_seen=False)["item"]) == "abcde"
    assert recommend(cycle_model, [SKUS[1:] + ["sku-2"] * 9])["item"].tolist() == ["sku-1"]


def test_re3_a_list_is_never_filled_up(cycle_model):
    assert sorted(recommend(cycle_model, [["sku-1"]], k=50, exclude_seen=False)["item"]) == SKUS
    assert recommend(cycle_model, [SKUS], k=50).empty


def test_re3_an_allowed_list_limits_the_answer(cycle_model):
    table = recommend(
        cycle_model, [["sku-3"], ["sku-1"]], k=50, allowed=["sku-4", "sku-1", "sku-4"]
    )
    assert table[["user", "item"]].to_numpy().tolist() == [[0, "sku-4"], [0, "sku-1"], [1, "sku-4"]]
    assert recommend(cycle_model, [["sku-3"]], allowed=[]).empty


def test_unknown_ids_are_skipped_and_named(cycle_model):
    with pytest.warns(UserWarning, match="never-seen|lost") as caught:
        table = recommend(cycle_model, {"a": ["sku-1", "never-seen", "sku-2"], "lost": ["gone"]})
    pd.testing.assert_frame_equal(table, recommend(cycle_model, {"a": ["sku-1", "sku-2"]}))
    assert [str(warning.message).split(": ")[1] for warning in caught] == [
        "'gone', 'never-seen'.",
        "'lost'.",
    ]


def test_a_log_of_another_catalogue_is_mapped_by_id(cycle_model):
    histories = {"u": ["sku-3"], "v": ["sku-5", "sku-6"]}
    from_log = recommend(cycle_model, EventLog.from_histories(histories))
    assert from_log.equals(recommend(cycle_model, histories))


def test_no_histories_give_an_empty_table():
    assert recommend(TEN, []).empty


def test_a_bare_history_is_not_read_as_letters():
    with pytest.raises(TypeError, match=r"pass \[history\]"):
        recommend(TEN, ["abc", "d"])


def test_a_model_whose_training_diverged_is_refused():
    model = kseqrec.models.SASRec(TEN.catalog, **SMALL)
    model.set_weights([weight * np.nan for weight in model.get_weights()])
    with pytest.raises(ValueError, match="not finite"):
        recommend(model, [["a"]])


def test_ranking_does_not_keep_a_model_alive():
    model = fixed_scores({"a": 1, "b": 2})
    recommend(model, [["a"]])
    alive = weakref.ref(model)
    del model
    gc.collect()
    assert alive() is None
