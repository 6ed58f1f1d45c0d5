from itertools import groupby

from hypothesis import given
from hypothesis import strategies as st

from kseqrec.layers import Segments
from tests.helpers import array, ints

WIDTH = 9
ROW = st.lists(st.sampled_from([0, 1, 2, 700]), min_size=WIDTH, max_size=WIDTH)


@given(st.lists(ROW, min_size=3, max_size=3))
def test_places_and_lengths_under_any_ids_and_any_padding(rows):
    segments = Segments(ints(rows))
    found = map(array, (segments.positions, segments.lengths, segments.is_last))
    for row, positions, lengths, is_last in zip(rows, *found, strict=True):
        expected = [(0, 0, False)] * WIDTH
        for _, group in groupby((c for c in range(WIDTH) if row[c]), key=row.__getitem__):
            columns = list(group)
            for place, column in enumerate(columns):
                expected[column] = (place, len(columns), column == columns[-1])
        assert list(zip(positions, lengths, is_last, strict=True)) == expected
