import math

import numpy as np
import pytest

from kseqrec.layers import MIMHead

ANCHOR = np.array([[1.0, 0.0]], "float32")


def views(*odds):
    return np.array([[math.log(value), 7.0] for value in odds], "float32")


def test_shared_negatives_by_hand():
    head = MIMHead()
    assert float(head(ANCHOR, views(4), views(1, 3))) == pytest.approx(math.log(2))
    excluded = np.array([[False, True]])
    assert float(head(ANCHOR, views(4), views(1, 3), excluded=excluded)) == pytest.approx(
        math.log(5 / 4)
    )


def test_the_critic_is_bilinear():
    head = MIMHead()
    head.build((None, 2), (None, 2))
    head.set_weights([np.array([[2, 0], [5, 5]])])
    assert float(head(ANCHOR, views(3), views(1))) == pytest.approx(math.log(10 / 9))


def test_the_papers_sigmoid_is_applied_once():
    loss = MIMHead(sigmoid=True)(ANCHOR, views(3), views(1))  # The critics are 3/4 and 1/2.
    assert float(loss) == pytest.approx(math.log(1 + math.exp(-0.25)))


def test_the_multi_label_loss_is_summed_over_the_labels():
    head, is_own = MIMHead(loss="bce"), np.array([[True, False, True]])
    loss = head(ANCHOR, views(99), views(3, 4, 1), excluded=is_own)  # Chances 3/4, 4/5 and 1/2.
    assert float(loss) == pytest.approx(-math.log(3 / 4 * 1 / 5 * 1 / 2))
    with pytest.raises(ValueError, match="needs `negatives`"):
        head(ANCHOR, views(1))


def test_other_valid_positives_are_the_default_negatives():
    anchors, valid = np.repeat(ANCHOR, 3, axis=0), np.array([True, True, False])
    loss = MIMHead()(anchors, views(1, 3, 99), valid=valid)
    assert float(loss) == pytest.approx((math.log(4) + math.log(4 / 3)) / 2)


def test_the_same_users_positives_are_no_negatives():
    loss = MIMHead()(np.repeat(ANCHOR, 3, axis=0), views(1, 3, 4), user_ids=np.array([7, 7, 8]))
    assert float(loss) == pytest.approx((math.log(5) + math.log(7 / 3) + math.log(2)) / 3)
