"""The plots that the recipes draw."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_COLOURS = 10


def sweep(table: pd.DataFrame, path: Path) -> None:
    """Plot each operator's column against the rates, with the first column as a reference."""
    baseline, *operators = table.columns
    with _figure(path, 6, 3.6) as axes:
        for operator, marker in zip(operators, "os^", strict=True):
            axes.plot(table[operator], marker=marker, label=operator)
        axes.axhline(table[baseline].iloc[0], color="grey", linestyle="--", label=baseline)
        axes.set(xlabel="The operator's rate", ylabel="Validation NDCG@10", xlim=(0, 1))
        axes.legend()


def domain_weights(weights: pd.DataFrame, path: Path) -> None:
    """Plot a column for each domain over the epochs. The most extreme ones are labelled."""
    final = weights.iloc[-1]
    distances = weights.sub(weights.median(axis=1), axis=0).abs().mean()
    named = final[distances.nlargest(MAX_COLOURS).index].sort_values(ascending=False).index
    with _figure(path, 8, 4) as axes:
        lines, labels = axes.plot(weights[named]), list(named)
        if others := len(final) - len(named):
            lines += axes.plot(weights.drop(columns=named), color="lightgrey", zorder=0)[:1]
            labels.append(f"{others} more")
        axes.set(xlabel="Epoch", ylabel="The domain's weight in the loss")
        axes.locator_params("x", integer=True)
        axes.legend(lines, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def gains(means: pd.DataFrame, spreads: pd.DataFrame, path: Path) -> None:
    """Plot how each column differs from the first, in each domain, with the seeds' spread."""
    baseline, *others = means.columns
    percent = 100 / means[baseline].where(means[baseline] > 0)
    rows, height = np.arange(len(means)), 0.8 / len(others)
    with _figure(path, 7, 1.4 + 0.2 * len(others) * len(means)) as axes:
        for number, name in enumerate(others):
            places = rows - 0.4 + (number + 0.5) * height
            change = means[name] * percent - 100
            axes.barh(places, change, height, xerr=spreads[name].fillna(0) * percent, label=name)
        axes.axvline(0, color="black", linewidth=0.8)
        axes.set_yticks(rows, means.index)
        axes.set(xlabel=f"Test NDCG@10, % above '{baseline}'", ylim=(len(means) - 0.5, -0.5))
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)


def pairs(gains: pd.DataFrame, path: Path) -> None:
    """Draw each row's domain's gain from each column's partner as a heat map."""
    places, limit = range(len(gains)), 1.5 * max(1, np.abs(gains.fillna(0).to_numpy()).max())
    with _figure(path, 3 + 0.6 * len(gains), 2 + 0.5 * len(gains)) as axes:
        axes.imshow(gains, cmap="RdBu", vmin=-limit, vmax=limit)
        for row, column in np.argwhere(gains.notna()):
            axes.text(
                column, row, f"{gains.to_numpy()[row, column]:+.0f}%", ha="center", va="center"
            )
        axes.set_xticks(places, gains.columns, rotation=30, ha="right")
        axes.set_yticks(places, gains.index)
        axes.set(xlabel="Trained together with", ylabel="Test NDCG@10 against alone")


@contextmanager
def _figure(path: Path, width: float, height: float) -> Iterator["Axes"]:
    from matplotlib import figure, rc_context  # Slow to load, and most runs draw nothing.

    with rc_context({"text.parse_math": False}):  # A "$" in a domain's name is no formula.
        drawing = figure.Figure(figsize=(width, height), layout="constrained")
        yield drawing.subplots()
        drawing.savefig(path, dpi=150)
