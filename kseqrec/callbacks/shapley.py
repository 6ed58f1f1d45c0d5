"""Shapley values of any cooperative game."""

import math
from collections.abc import Callable
from functools import cache
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

Coalition = frozenset[int]


def shapley_values(
    value: Callable[[Coalition], float],
    num_players: int,
    permutations: int | None = None,
    random: np.random.Generator | None = None,
) -> NDArray[np.float64]:
    """Return what each player adds to those before it, on average over the orders of joining.

    Exact or sampled, the result adds up to value(all) - value(none).

    Args:
        value: What a set of players, numbered from 0, achieves. It is asked once for each set.
        num_players: How many there are.
        permutations: How many orders to sample. Every second is the one before it reversed,
            which cancels much of the error. By default the result is exact, from all 2^n sets.
        random: Draws those orders.

    Example:
        >>> shapley_values(lambda players: 6.0 * (players >= {0, 1}), 3).tolist()
        [3.0, 3.0, 0.0]
    """
    value, players, values = cache(value), range(num_players), np.zeros(num_players)
    if permutations is None:
        for size in players:
            chance = 1 / (num_players * math.comb(num_players - 1, size))
            for before in map(frozenset, combinations(players, size)):
                for player in set(players) - before:
                    values[player] += chance * (value(before | {player}) - value(before))
        return values

    random = random or np.random.default_rng(0)
    order: list[int] = []
    for number in range(permutations):
        order = order[::-1] if number % 2 else random.permutation(num_players).tolist()
        values[order] += np.diff([value(frozenset(order[:size])) for size in range(len(order) + 1)])
    return values / permutations


def count_coalitions(num_players: int, permutations: int | None) -> int:
    """Return how many sets, beside the empty one, `shapley_values` asks about at most."""
    if permutations is None:
        return (1 << num_players) - 1
    return permutations * (num_players - 1) + 1
