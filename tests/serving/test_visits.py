import numpy as np
import pytest

import kseqrec
from tests.helpers import SMALL, ask_without_keras, shoppers

pytestmark = pytest.mark.slow


def test_the_export_reads_lines_as_visits_and_completes_an_open_basket(tmp_path, in_full):
    log = kseqrec.read_events(shoppers(220, 5).assign(till="self"), features="till")
    model = kseqrec.train(log, epochs=1, refit=False, split="last", **SMALL)
    version = kseqrec.export(model, tmp_path)
    lines = ["i1\ti44\ni2\tnew\ti60\n", "i44\ti1\r\n\r\ni60\ti2", "i1\ti44\n", "i1\ti44"]
    both, one = [["i1", "i44"], ["i2", "i60"]], [["i1", "i44"]]
    fields = {"history": lines, "k": [5] * 4}
    blank = {
        name: [""] * 4
        for name in ("excluded", "allowed", "domain", "category", "till", "time", "at")
    }
    requests = {
        "next": (version, "serving_default", fields),
        "open": (version, "complete_basket", fields | blank | {"exclude_seen": [False] * 4}),
    }
    replies = ask_without_keras(requests, tmp_path)
    for job, reply in replies.items():
        asked = [both, both, one, ["i1", "i44"]]
        expected = kseqrec.recommend(model, asked, k=5, open_basket=job == "open")
        assert np.ravel(reply["items"]).tolist() == expected["item"].tolist()
        assert np.ravel(reply["scores"]) == pytest.approx(expected["score"].tolist(), abs=1e-3)
        assert reply["unknown"] == [1, 0, 0, 0]
    assert replies["next"]["scores"][2] != pytest.approx(replies["next"]["scores"][3])
