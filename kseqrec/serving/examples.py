"""A request for each signature, in the model's own ids: to warm a server up, and to check it."""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_log_pb2

from kseqrec.catalog import Indices
from kseqrec.ranking.head import ScoringHead
from kseqrec.schema import TIME
from kseqrec.serving.wire import SEPARATOR, VISIT_END, spec_of

_SOME_TIME = 1_700_000_000

Request = dict[str, list[Any]]

_K = 10


def example_requests(head: ScoringHead, stock: Indices | None) -> dict[str, Request]:
    """Return the requests. Their histories are short, of one item, over-long, and empty."""
    catalog, random = head.backbone.catalog, np.random.default_rng(0)
    everything = np.array(catalog.items, object)
    in_stock = everything if stock is None else catalog.decode(stock)

    def joined(ids: Any, count: int) -> str:
        return SEPARATOR.join(random.choice(ids, count))

    lengths = (3, 1, head.backbone.max_length + 2, 0)
    history = [joined(everything, length) for length in lengths]
    if catalog.has_visits:
        history[0] = f"{joined(everything, 1)}{VISIT_END}{joined(everything, 2)}"
    items, k, blank = random.choice(in_stock, 4).tolist(), [_K] * 4, [""] * 4
    category = SEPARATOR.join(filter(None, catalog.path_of(items[2])))
    requests: dict[str, Request] = {
        "serving_default": {"history": history, "k": k},
        "recommend": {
            "history": history,
            "k": k,
            "exclude_seen": [True, False, False, True],
            "excluded": [joined(in_stock, 2), *blank[1:]],
            "allowed": [joined(in_stock, 2 * _K), *blank[1:]],
            "domain": ["", catalog.domain_of(items[1]) if catalog.domains else "", "", ""],
            "category": ["", "", category, ""],
        },
        "score": {"history": history, "candidates": [joined(in_stock, _K) for _ in history]},
        "similar": {"item": items, "k": k},
        "user_vectors": {"history": history},
        "item_vectors": {"item": items},
    }
    with_columns = requests["recommend"] | {
        column.name: [joined([*(column.labels or ["2.5"]), ""], length) for length in lengths]
        for column in head.schema
    }
    if TIME in with_columns:
        hours = [range(_SOME_TIME - 3600 * length, _SOME_TIME, 3600) for length in lengths]
        with_columns[TIME] = [SEPARATOR.join(map(str, own)) for own in hours]
        with_columns["at"] = [str(_SOME_TIME), "", str(_SOME_TIME + 86_400), ""]
    if head.schema:
        requests["recommend_events"] = with_columns
    if catalog.has_visits:
        requests["complete_basket"] = with_columns
    return requests


def predict_request(model: str, signature: str, fields: Request) -> predict_pb2.PredictRequest:
    """Build a gRPC request for TF Serving.

    Args:
        model: The model's name in the server; see `served_name`.
        signature: The signature to call, such as "serving_default".
        fields: For each input of the signature, a list with one value per row.

    Returns:
        A `PredictRequest` message.

    Examples:
        >>> request = predict_request("shop", "serving_default", {"history": ["tea"], "k": [5]})
        >>> sorted(request.inputs)
        ['history', 'k']
    """
    request = predict_pb2.PredictRequest(model_spec={"name": model, "signature_name": signature})
    for name, values in fields.items():
        request.inputs[name].CopyFrom(tf.make_tensor_proto(values, spec_of(name).dtype))
    return request


def write_warm_up(path: Path, model: str, requests: dict[str, Request]) -> None:
    """Write what the server runs before it takes a version's first real request."""
    with tf.io.TFRecordWriter(str(path)) as writer:
        for signature, fields in requests.items():
            request = predict_request(model, signature, fields)
            log = prediction_log_pb2.PredictionLog(predict_log={"request": request})
            writer.write(log.SerializeToString())
