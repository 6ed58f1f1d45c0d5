"""report.html: one page that needs no script, no other file and no network."""

import base64
import io
from typing import Any

import jinja2

from kseqrec.data.summary import summary_rows
from kseqrec.options import as_flags
from kseqrec.report.trials import settings_text

CUT_SHORT = {
    "interrupt": "Ctrl-C cut training short.",
    "time_limit": "The time limit cut training short.",
}
_BLUE = "#2563eb"


def render(report: dict[str, Any]) -> str:
    """Render a report as a self-contained HTML page.

    Args:
        report: The content of a report.json.

    Returns:
        The page's HTML.
    """
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("kseqrec.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"count": "{:,}".format, "metric": "{:.4f}".format, "flags": as_flags}
    templates.filters["settings"] = settings_text
    against = f" against {count} negatives" if (count := report.get("curve_negatives")) else ""
    labels = {"loss": "Training loss", "val_ndcg@10": f"Validation NDCG@10{against}"}
    curves = {
        label: _plot(points, report["kept_epoch"])
        for name, label in labels.items()
        if (points := {row["epoch"]: row[name] for row in report["curve"] if name in row})
    }
    return templates.get_template("page.html").render(
        report=report, glance=summary_rows(report["data"]), curves=curves, cut_short=CUT_SHORT
    )


def _plot(points: dict[int, float], kept_epoch: int) -> str:
    """Return a curve as an SVG data URL."""
    from matplotlib.figure import Figure  # Slow to load.

    figure = Figure(figsize=(4.6, 2.6), layout="constrained")
    axes = figure.subplots()
    axes.plot(list(points), list(points.values()), color=_BLUE, marker=".")
    axes.axvline(kept_epoch, color="grey", linestyle=":")
    axes.set(xlabel="Epoch", xlim=(0, None))
    axes.locator_params("x", integer=True)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(image := io.BytesIO(), format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
