import numpy as np
import pytest

import kseqrec
from kseqrec import layers
from kseqrec.batches import VISIT_GOES_ON
from tests.helpers import array, ints, scramble

CATALOG = kseqrec.Catalog([*"abcxyz"], domains=dict(zip("abcxyz", "pppqqq", strict=True)))
ATTENTION = scramble(layers.DomainAttention(layers.ItemEmbedding(CATALOG, 4)))


def last_query(items, target, segment_ids=None):
    item_ids = CATALOG.encode([*items])[None]
    segment_ids = np.ones_like(item_ids) if segment_ids is None else ints([segment_ids])
    target_ids = np.full_like(item_ids, CATALOG.encode([target])[0])
    return array(ATTENTION(np.ones((*item_ids.shape, 4), "f"), item_ids, segment_ids, target_ids))[
        0
    ]


def test_it_reads_only_the_domain_of_the_target_and_not_which_item_that_is():
    np.testing.assert_array_equal(last_query("axby", "c")[-1], last_query("azbz", "a")[-1])
    assert not np.allclose(last_query("axby", "c")[-1], last_query("bxay", "c")[-1])
    assert not np.allclose(last_query("axby", "c")[-1], last_query("axby", "z")[-1])


@pytest.mark.parametrize(
    ("segment_ids", "position"),
    [([1, 1, 1], 0), ([1, 1 + VISIT_GOES_ON, 1], 1), ([2, 1, 2], 2)],
    ids=["a later event", "the target's own visit", "another user"],
)
def test_what_a_request_could_not_know_is_hidden(segment_ids, position):
    one, other = (last_query(items, "c", segment_ids)[position] for items in ("aba", "aca"))
    np.testing.assert_array_equal(one, other)


def test_the_order_within_a_visit_has_no_say():
    visit = [1 + VISIT_GOES_ON, 1]
    one, other = (last_query(items, "c", visit)[-1] for items in ("ab", "ba"))
    np.testing.assert_allclose(one, other, rtol=1e-5)


def test_a_user_who_is_new_to_the_domain_gets_a_finite_query():
    assert np.isfinite(last_query("xy", "a")).all()
