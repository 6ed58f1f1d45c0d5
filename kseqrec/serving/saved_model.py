"""The whole recommender as a SavedModel: the user's ids in, the user's ids out."""

import gc
import logging
import warnings
from os import PathLike
from pathlib import Path

import keras
import tensorflow as tf

from kseqrec.arguments import Seen
from kseqrec.data import EventLog
from kseqrec.divergence import require_finite
from kseqrec.files import drafts_in, local_path, locked, publish
from kseqrec.io import read_again
from kseqrec.io.id_lists import is_table
from kseqrec.models import Task
from kseqrec.process import refuse_forked_child
from kseqrec.ranking.ranker import Ranker
from kseqrec.ranking.requests import Ids, stock_of
from kseqrec.ranking.scorer import Recommender
from kseqrec.record.training_record import record_of, resolve_exclude_seen
from kseqrec.serving.check import check_export
from kseqrec.serving.configs import served_name, write_configs
from kseqrec.serving.examples import example_requests, write_warm_up
from kseqrec.serving.gate import check_release, keep_for_gate
from kseqrec.serving.loading import versions_in
from kseqrec.serving.signatures import Signatures

_EXTRAS = "assets.extra"

logger = logging.getLogger(__name__)


def export(
    model: Recommender,
    path: str | PathLike[str],
    *,
    exclude_seen: Seen | None = None,
    available: Ids | None = None,
    gate: EventLog | None = None,
) -> Path:
    """Export a model for TF Serving, as the next numbered SavedModel version under `path`.

    The version is published only after it has been loaded as the server loads it and has given the
    same results as the model. `path` also gets the server's configs, a compose file and an example
    request.

    Args:
        model: A trained model.
        path: The model's folder. Versions and configs that it already holds are left alone.
        exclude_seen: Whether `serving_default` excludes a history's own items; by
            default as `train` chose, or else True. If the training log was read with `predict=`,
            the default is False. "last" excludes only the last visit's items.
        available: The items in stock. Others are never returned, but still count as history.
        gate: The newest log. Publish only if the model is not worse than the current version on
            the events that neither was trained on; otherwise raise `ReleaseRefused`.

    Returns:
        The new version's folder, such as saved_models/shop/1.

    Examples:
        >>> import kseqrec, tempfile
        >>> model = kseqrec.ranking.Popularity(kseqrec.datasets.simulate(num_items=20))
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     export(model, folder).name
        '1'
    """
    refuse_forked_child()
    if keras.backend.backend() != "tensorflow":
        raise ValueError("Save the model as .keras and export it with KERAS_BACKEND=tensorflow.")
    folder, catalog = local_path(path), model.backbone.catalog
    if (folder / "saved_model.pb").exists():
        raise ValueError(f"{folder} is one version. Name the folder above it, which holds them.")
    if isinstance(model, keras.Model):
        require_finite(model)
    if (record := record_of(model)) is not None and record.cut_short == "interrupt":
        warnings.warn(
            "Ctrl-C stopped this model's training; `resume=True` finishes it.", stacklevel=2
        )
    stock = stock_of(available, catalog)
    exclude_seen = resolve_exclude_seen(model, exclude_seen, False)
    ranker = Ranker(model)
    requests = example_requests(ranker.head, stock)
    if is_table(gate):
        gate = read_again(gate, record.options_for_newer_log() if record else {})

    # Exports take turns. The server loads any numbered folder at once, so it is renamed last.
    with locked(folder, wait=True), drafts_in(folder) as drafts:
        versions = versions_in(folder)
        version = folder / str(1 + (int(versions[-1].name) if versions else 0))
        if gate is not None and versions:
            check_release(model, versions[-1] / _EXTRAS, gate, exclude_seen)
        elif gate is not None:
            logger.info("%s has no version yet, so the gate has nothing to compare with.", folder)
        _write(Signatures(ranker, exclude_seen, stock), draft := drafts / "model")
        gc.collect()  # Its graphs hold a copy of the tables, and the check loads another.
        in_stock = None if stock is None else list(catalog.decode(stock))
        check_export(draft, ranker, requests, exclude_seen, in_stock)
        (extras := draft / _EXTRAS).mkdir()
        write_warm_up(extras / "tf_serving_warmup_requests", served_name(folder), requests)
        if isinstance(model, Task) and record is not None:
            keep_for_gate(model, extras, version)
        write_configs(folder, requests["serving_default"])
        return publish(draft, version)


def _write(signatures: Signatures, folder: Path) -> None:
    archive = signatures.archive()
    try:
        archive.write_out(str(folder), verbose=False)
    except tf.errors.OpError as error:  # TensorFlow raises this for a full disk too.
        raise OSError(f"The export cannot be written: {error.message}") from None
