import json
import warnings
from pathlib import Path

import keras
import pytest

import kseqrec
from tests.helpers import SKUS, SMALL, fixed_scores, run_python, scramble

HISTORIES = [SKUS[:3], ["sku-5"], SKUS[1:] + ["sku-2"] * 9, ["sku-1", "é?", "sku-2"], ["é?"], []]
KS = [2, 8, 3, 1, 3, 3]


@pytest.fixture(scope="module")
def served(cycle_model, tmp_path_factory):
    """Each case's model, seen filter, and reply from a process that has only the export."""
    paper = scramble(kseqrec.models.S3Rec(cycle_model.catalog, preset="paper", **SMALL))
    folder = tmp_path_factory.mktemp("saved_models") / "shop"
    first = kseqrec.export(cycle_model, folder)
    second = kseqrec.export(paper, folder, exclude_seen=False)
    joined = ["\t".join(history) for history in HISTORIES]
    requests = {
        "default": (str(first), joined, KS),
        "paper": (str(second), joined, KS),
        "nothing known": (str(first), [""], [2]),
        "zero k": (str(first), ["sku-1", "sku-2"], [0, -1]),
        "huge k": (str(first), ["sku-1"], [2**31 - 1]),
    }
    script = Path(__file__).with_name("ask_saved_model.py")
    replies = json.loads(run_python(script, json.dumps(list(requests.values()))))
    models = {"default": (cycle_model, True), "paper": (paper, False)}
    return folder, models, dict(zip(requests, replies, strict=True))


@pytest.mark.parametrize("case", ["default", "paper"])
def test_the_saved_model_answers_as_recommend_does(served, case):
    _, models, replies = served
    (model, exclude_seen), reply = models[case], replies[case]
    assert reply["count"] == ([2, 5, 1, 1, 0, 0] if exclude_seen else [2, 6, 3, 1, 0, 0])
    for row, (history, k) in enumerate(zip(HISTORIES, KS, strict=True)):
        with warnings.catch_warnings(action="ignore"):
            alone = kseqrec.recommend(model, [history], k, exclude_seen=exclude_seen)
        spare = max(KS) - len(alone)
        assert reply["items"][row] == [*alone["item"], *[""] * spare]
        assert reply["scores"][row] == pytest.approx([*alone["score"], *[0] * spare], abs=1e-5)


def test_awkward_requests_get_a_sound_reply(served):
    *_, replies = served
    assert replies["nothing known"] == {"items": [["", ""]], "scores": [[0, 0]], "count": [0]}
    assert replies["zero k"] == {"items": [[], []], "scores": [[], []], "count": [0, 0]}
    assert "k must be at most 10000" in replies["huge k"]["error"]


def test_each_export_is_a_new_version(served):
    folder, *_ = served
    assert sorted(entry.name for entry in folder.iterdir()) == ["1", "2"]


def test_a_failed_export_leaves_nothing_for_the_server_to_load(tmp_path, monkeypatch):
    def fill_the_disk(self, path, **kwargs):
        Path(path).mkdir()
        raise OSError("No space left on device")

    monkeypatch.setattr(keras.export.ExportArchive().__class__, "write_out", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        kseqrec.export(fixed_scores({"a": 1}), tmp_path)
    assert not list(tmp_path.iterdir())


def test_an_id_that_no_request_could_hold_is_refused(tmp_path):
    with pytest.raises(ValueError, match="tabs separate ids"):
        kseqrec.export(fixed_scores({"a\tb": 1}), tmp_path)
