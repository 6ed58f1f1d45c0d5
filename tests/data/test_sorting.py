import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from kseqrec.data.sorting import count_earlier, stable_order

WIDE = st.one_of(st.integers(-2, 2), st.integers(-(2**63), 2**63 - 1))


@given(st.lists(st.tuples(st.integers(0, 2), WIDE, st.sampled_from([-0.5, 0.25, 1e300]))))
def test_the_order_is_pythons_stable_one_for_keys_of_any_size(rows):
    keys = [np.array([row[n] for row in rows], kind) for n, kind in enumerate("iqd")]
    assert stable_order(*keys).tolist() == sorted(range(len(rows)), key=rows.__getitem__)
    assert count_earlier(*keys).tolist() == [rows[:n].count(row) for n, row in enumerate(rows)]
