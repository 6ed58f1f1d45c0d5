"""The ranker: a model's scoring head, its item table, and its traced graphs."""

import inspect
import weakref
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import keras

from kseqrec.process import refuse_forked_child
from kseqrec.ranking.head import ScoringHead
from kseqrec.ranking.pool import Pool
from kseqrec.ranking.scorer import Recommender, Scorer
from kseqrec.record.training_record import record_of

_Graphs = dict[tuple[object, ...], Callable[..., Any]]

# Graphs read a model's variables, so they outlast a ranker and serve the next one too.
_graphs: weakref.WeakKeyDictionary[Scorer, _Graphs] = weakref.WeakKeyDictionary()
_shared_graphs: _Graphs = {}


class Ranker:
    """Stands in for a model in the ranking functions, and builds its item table only once.

    Make a new one after the model's weights have changed. Without `is_traced`, the model runs
    eagerly, which is quicker for a simple rule and few targets.
    """

    def __init__(self, model: Recommender, is_traced: bool = True) -> None:
        refuse_forked_child()
        self.head, self.backbone, self.record = ScoringHead(model), model.backbone, record_of(model)
        self.schema, self._is_traced = self.head.schema, is_traced

    @classmethod
    def of(cls, model: Recommender) -> "Ranker":
        """Return a ranker for a model, or the argument itself if it is one."""
        return model if isinstance(model, Ranker) else cls(model)

    @cached_property
    def pool(self) -> Pool:
        """The table of the whole catalogue."""
        return self.head.pool()

    def run(self, function: Callable[..., Any], *tensors: Any) -> Any:
        """Return `function(head, *tensors)`, which TensorFlow traces once for all shapes."""
        if not self._is_traced:
            return function(self.head, *tensors)
        # Models may share a backbone. Their own parts refer to it, and would keep it alive here.
        own = (
            weakref.WeakMethod(p) if inspect.ismethod(p) else weakref.ref(p)
            for p in self.head.parts
        )
        graphs = _graphs.setdefault(self.backbone, {})
        return _run(graphs, (function, *own), partial(function, self.head), tensors)

    def traced(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Return what `run` would do with a function, but with graphs that are not kept."""
        graphs: _Graphs = {}
        return lambda *tensors: _run(graphs, (), partial(function, self.head), tensors)


def run_traced(function: Callable[..., Any], *tensors: Any) -> Any:
    """Return `function(*tensors)`, traced once for all shapes. Tensors may be nested, or None."""
    return _run(_shared_graphs, (function,), function, tensors)


def _run(
    graphs: _Graphs, key: tuple[object, ...], function: Callable[..., Any], tensors: Any
) -> Any:
    if keras.backend.backend() != "tensorflow":
        return function(*tensors)
    import tensorflow as tf

    if tf.config.functions_run_eagerly():
        return function(*tensors)

    def spec_of(tensor: Any) -> tf.TensorSpec | None:
        return None if tensor is None else tf.TensorSpec([None] * len(tensor.shape), tensor.dtype)

    specs = tf.nest.map_structure(spec_of, tensors)
    if (key := (*key, _hashable(specs))) not in graphs:
        graphs[key] = tf.function(function, autograph=False).get_concrete_function(*specs)
    return graphs[key](*tensors)


def _hashable(specs: Any) -> object:
    parts = specs.items() if isinstance(specs, dict) else specs
    return tuple(map(_hashable, parts)) if isinstance(specs, dict | tuple) else specs
