"""On TensorFlow, each part of the ranking path is traced once for a model, for any shapes."""

import inspect
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import keras

from kseqrec.ranking.scorer import Recommender, Scorer, head_of

_Graphs = dict[tuple[object, ...], Callable[..., Any]]
_graphs: weakref.WeakKeyDictionary[Scorer, _Graphs] = weakref.WeakKeyDictionary()
_shared_graphs: _Graphs = {}


def run_traced(function: Callable[..., Any], model: Recommender | None, *tensors: Any) -> Any:
    """Return `function(model, *tensors)`, or `function(*tensors)` without a model.

    The tensors may be nested, and any may be None.
    """
    bound = function if model is None else partial(function, model)
    if keras.backend.backend() != "tensorflow":
        return bound(*tensors)
    import tensorflow as tf

    if tf.config.functions_run_eagerly():
        return bound(*tensors)

    def spec_of(tensor: Any) -> tf.TensorSpec | None:
        return None if tensor is None else tf.TensorSpec([None] * len(tensor.shape), tensor.dtype)

    specs, graphs, own = tf.nest.map_structure(spec_of, tensors), _shared_graphs, []
    if model is not None:
        # Models may share a backbone. Their own parts refer to it, and would keep it alive here.
        parts = filter(None, (head_of(model), getattr(model, "bonuses", None)))
        own = [weakref.WeakMethod(p) if inspect.ismethod(p) else weakref.ref(p) for p in parts]
        graphs = _graphs.setdefault(model.backbone, {})
    if (kind := (function, *own, specs)) not in graphs:
        graphs[kind] = tf.function(bound, autograph=False).get_concrete_function(*specs)
    return graphs[kind](*tensors)
