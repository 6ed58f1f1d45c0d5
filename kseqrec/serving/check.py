"""The export check: a new version is loaded as the server does, and compared with the model."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kseqrec import ranking
from kseqrec.arguments import Seen
from kseqrec.catalog import Catalog
from kseqrec.data import EventLog
from kseqrec.ranking.ranker import Ranker
from kseqrec.schema import TYPE
from kseqrec.serving.examples import Request
from kseqrec.serving.loading import LoadedExport
from kseqrec.serving.signatures import predicted_types
from kseqrec.serving.wire import SEPARATOR, VISIT_END

# These call back into Python, which the stock server does not have.
_PYTHON_OPERATIONS = {"PyFunc", "PyFuncStateless", "EagerPyFunc"}


class BadExport(ValueError):
    """Raised by `export` if the SavedModel does not behave like the model. Nothing is published.

    Args:
        problem: What the check found.

    Examples:
        >>> print(BadExport("its weights are not finite"))
        The export failed its check, and was not published: its weights are not finite.
    """

    def __init__(self, problem: str) -> None:
        super().__init__(f"The export failed its check, and was not published: {problem}.")


def check_export(
    version: Path,
    model: Ranker,
    requests: dict[str, Request],
    exclude_seen: Seen,
    available: list[object] | None,
) -> None:
    """Raise `BadExport`, unless each signature answers its request as the Python API does."""
    # 16-bit arithmetic gives different results for a single row and a padded one.
    tolerance = 1e-3 if getattr(model.backbone, "compute_dtype", "float32") == "float32" else 0.1
    with LoadedExport(version) as loaded, warnings.catch_warnings(action="ignore"):
        if foreign := operations_in(loaded.graph) & _PYTHON_OPERATIONS:
            raise BadExport(f"it needs Python, for {min(foreign)}; write the model in `keras.ops`")
        for signature, fields in requests.items():
            reply = loaded.ask(signature, **fields)
            if not np.isfinite(reply.get("vectors", reply.get("scores", 0))).all():
                raise BadExport("its weights are not finite; train it with a lower learning rate")
            expected = _answers(model, signature, fields, exclude_seen, available)
            for row, answer in enumerate(expected):
                if not _agree({name: part[row] for name, part in reply.items()}, answer, tolerance):
                    raise BadExport(
                        f"its {signature} answers otherwise than the model does. A layer that is "
                        "random outside training, or that mixes a batch's rows, has that effect"
                    )


def operations_in(graph: Any) -> set[str]:
    """Return the kinds of operation in a `MetaGraphDef`."""
    bodies = [graph.graph_def.node, *(f.node_def for f in graph.graph_def.library.function)]
    return {node.op for body in bodies for node in body}


def _answers(
    model: Ranker,
    signature: str,
    fields: Request,
    exclude_seen: Seen,
    available: list[object] | None,
) -> Iterator[pd.DataFrame]:
    """Yield the Python API's answer to each row, asked alone."""
    for row in pd.DataFrame(fields).to_dict("records"):
        options: dict[str, Any] = {"available": available}
        columns = _columns_of(row, model)
        for name, value in row.items():
            if name in ("candidates", "excluded", "allowed", "category"):
                value = value.split(SEPARATOR) if value else ""
            if value != "":
                options[str(name)] = value
        history, item = options.pop("history", ""), options.pop("item", None)
        if is_open := signature == "complete_basket":
            options["open_basket"] = True
        histories = _log_of(history, is_open, columns, model.backbone.catalog)
        if signature == "score":
            yield ranking.score(model, histories, **options)
        elif signature == "similar":
            yield ranking.similar(model, [item], **options)
        elif signature == "user_vectors":
            yield ranking.user_vectors(model, histories)
        elif signature == "item_vectors":
            yield ranking.item_vectors(model, available=[item])
        else:
            yield ranking.recommend(model, histories, **{"exclude_seen": exclude_seen, **options})


def _columns_of(row: dict[Any, Any], model: Ranker) -> dict[str, Any]:
    """Take the event columns out of a request's row, and return them as a log holds them."""
    columns = {}
    for column in (column for column in model.schema if row.get(column.name)):
        texts = row.pop(column.name).split(SEPARATOR)
        if column.is_time:
            columns["times"] = np.array(texts, np.int64).astype("datetime64[s]")
        else:
            columns[column.name] = column.encode(texts)
    if TYPE in columns and (predicted := predicted_types(model)) is not None:
        columns["is_positive"] = np.isin(columns[TYPE], predicted)
    return columns


def _log_of(history: str, is_open: bool, columns: dict[str, Any], catalog: Catalog) -> EventLog:
    """Return a request's history as a log, with its events in the order of the `columns`."""
    lines = [line.split(SEPARATOR) for line in history.split(VISIT_END) if line]
    items = [item for line in lines for item in line]
    if is_open or VISIT_END in history:
        visit_ids = np.repeat(np.arange(len(lines), dtype=np.int32), [*map(len, lines)])
        columns = {**columns, "visit_ids": visit_ids}
    return EventLog.from_histories({0: items}, catalog).with_columns(**columns)


def _agree(served: dict[str, NDArray[Any]], answer: pd.DataFrame, tolerance: float) -> bool:
    if "vectors" in served:
        return bool(np.allclose(served["vectors"], answer.iloc[0], tolerance, tolerance))
    if served["count"] != len(answer):
        return False
    # Rounding may swap near ties, so an item that only the export has is compared with the last.
    own = answer.set_index("item")["score"].reindex(served["items"][: len(answer)])
    references = (answer["score"], own.fillna(answer["score"].min()))
    scores = served["scores"][: len(answer)]
    return all(np.allclose(scores, reference, tolerance, tolerance) for reference in references)
