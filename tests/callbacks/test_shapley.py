import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kseqrec.callbacks import shapley_values
from kseqrec.callbacks.shapley import count_coalitions


def gloves(players):
    """Player 0 has the left glove, and the others a right one each. A pair is worth 1."""
    return float(0 in players and len(players) > 1)


def runway(players):
    """Planes that need 1, 2, 3 ... lengths of runway share the cost of the longest."""
    return max(players, default=-1) + 1.0


def test_games_worked_out_by_hand():
    # The left glove completes the pair in 4 of the 6 orders, and each right one in 1.
    assert shapley_values(gloves, 3) == pytest.approx([4 / 6, 1 / 6, 1 / 6])
    # Three planes share the first length, two the second, and one pays for the third.
    assert shapley_values(runway, 3) == pytest.approx([1 / 3, 5 / 6, 11 / 6])
    two = {(): 1, (0,): 3, (1,): 2, (0, 1): 10}
    assert shapley_values(lambda players: two[tuple(sorted(players))], 2) == pytest.approx([5, 4])


@given(st.integers(3, 12), st.integers(0, 99))
def test_values_add_up_an_idle_player_gets_nothing_and_twins_the_same(num_players, seed):
    def value(players):  # Any game in which 0 is idle, and 1 and 2 can stand in for each other.
        key = [seed, len(players & {1, 2}), *sorted(players - {0, 1, 2})]
        return np.random.default_rng([*key, len(key)]).normal()

    values = shapley_values(value, num_players, 2 if num_players > 6 else None)
    assert values.sum() == pytest.approx(value(set(range(num_players))) - value(set()))
    assert values[0] == 0
    assert num_players > 6 or values[1] == pytest.approx(values[2])


def test_sampled_values_approach_the_exact_ones():
    exact = np.cumsum(1 / np.arange(10, 0, -1))  # Each length is shared by those who need it.
    errors = [np.abs(shapley_values(runway, 10, count) - exact).max() for count in (4, 100, 5000)]
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < 0.05


@pytest.mark.parametrize(("num_players", "permutations", "expected"), [(4, None, 15), (20, 2, 39)])
def test_each_coalition_is_asked_about_once(num_players, permutations, expected):
    asked = []
    shapley_values(lambda players: asked.append(players) or 0, num_players, permutations)
    assert len(asked) - 1 == expected == count_coalitions(num_players, permutations)
