"""CL4SRec's augmentation: crop, mask and reorder."""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import partial
from typing import Any, Literal

import keras
from keras import ops

from kseqrec.batches import ENTRIES
from kseqrec.catalog import MASK_ID, PADDING_ID
from kseqrec.layers.common import Columns, Layer, Tensor, serializable
from kseqrec.layers.segments import (
    Segments,
    fill,
    gather_events,
    move_left,
    places_of,
    segment_ids_of,
)

Operator = Callable[[Tensor, Segments, keras.random.SeedGenerator], Tensor]
View = tuple[Tensor, Tensor]  # The new ids, and the place in the row that each event came from.


@serializable
class SequenceAugmenter(Layer):
    """Augment each history with a random crop, mask or reorder, as CL4SRec does.

    One operator is drawn for each history. A call takes padded `item_ids` (batch, time) and returns
    an augmented view of the same shape. Given the `segment_ids` of packed rows, it returns the view
    and the view's segment ids. Given a dictionary of extra event `columns`, it returns those last,
    moved along with their items. A view is never empty, and stays within its history's positions.
    Outside training, the inputs are returned unchanged.

    Reference: Xie et al., ICDE 2022, "Contrastive Learning for Sequential Recommendation".

    Args:
        mask_id: The id of the mask token. It must not be 0, which is padding.
        crop: Keep floor(crop * n) consecutive items of a history's n, and at least one.
        mask: Replace floor(mask * n) items with the mask token.
        reorder: Shuffle floor(reorder * n) consecutive items. A rate of 0 disables any of these
            three operators.
        operators: Custom operators. Each is called with the ids, their `Segments` and a seed
            generator, and returns new ids of the same shape, in which 0 drops an item.
        padding: The side on which a shortened view of a padded row is padded. By default it is the
            side on which the row was padded. A full row is then padded on the left if another row
            of the batch is, and otherwise on the right.
        seed: Makes the sequence of views reproducible, as `keras.utils.set_random_seed` also does.
        **kwargs: Passed to `keras.layers.Layer`, such as `name` or `dtype`.

    Examples:
        >>> augmenter = SequenceAugmenter(crop=0, mask=0.5, reorder=0)
        >>> view = augmenter(ops.array([[0, 7, 7, 7, 7]]), training=True)
        >>> sorted(ops.convert_to_numpy(view)[0].tolist())
        [0, 1, 1, 7, 7]
    """

    config_keys = ("mask_id", "crop", "mask", "reorder", "operators", "padding", "seed")

    def __init__(
        self,
        mask_id: int = MASK_ID,
        crop: float = 0.6,
        mask: float = 0.3,
        reorder: float = 0.6,
        operators: Sequence[Operator] = (),
        padding: Literal["left", "right"] | None = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        # Ids that arrive as floats would be rounded by a cast to 16 bits.
        super().__init__(**{"autocast": False, **kwargs})
        rates = {"crop": crop or 0, "mask": mask or 0, "reorder": reorder or 0}
        for name, rate in rates.items():
            if not 0 <= rate <= 1:
                raise ValueError(f"{name}={rate} must be a share of a history, from 0 to 1.")
        if not all(map(callable, operators)):
            raise ValueError(f"{operators=} must be functions; choose ours by their rates.")
        if not (any(rates.values()) or operators):
            raise ValueError("No operator is left: give crop, mask or reorder a rate above 0.")
        if mask and mask_id <= PADDING_ID:
            raise ValueError(f"{mask_id=} must be above 0, which is padding; use an id of no item.")
        if padding not in (None, "left", "right"):
            raise ValueError(f"{padding=} is unknown; use 'left' or 'right', or leave it out.")
        self.mask_id = mask_id
        self.crop, self.mask, self.reorder = map(float, rates.values())
        self.operators = list(operators)
        self.padding = padding
        self.seed = seed
        self.seed_generator = keras.random.SeedGenerator(seed)
        self.supports_masking = True
        self.built = True

    def call(
        self,
        item_ids: Tensor,
        segment_ids: Tensor | None = None,
        columns: Columns | None = None,
        training: bool = False,
    ) -> Any:
        if training:
            return self.augment(item_ids, segment_ids=segment_ids, columns=columns)
        return _given(item_ids, segment_ids, columns)

    def augment(
        self,
        data: Any,
        *labels: Any,
        segment_ids: Tensor | None = None,
        columns: Columns | None = None,
    ) -> Any:
        """Augment regardless of training mode, as in `dataset.map(augmenter.augment)`.

        Args:
            data: Item ids, (batch, time) or (time,), or a batch from `to_dataset`. In a batch, each
                position's target becomes the next item of the view, unless that item is masked or
                was not a target. The view's last position keeps the history's last target. Other
                per-event entries move along with the items.
            *labels: Returned unchanged, for a dataset of (ids, label) pairs.
            segment_ids: The segment ids, if the rows are packed.
            columns: Extra event columns, by name, to move along with the items.

        Returns:
            The augmented batch, or for ids what a call returns in training, then any `labels`.
        """
        in_tf_graph = any(type(x).__name__ == "SymbolicTensor" for x in keras.tree.flatten(data))
        if in_tf_graph and keras.backend.backend() != "tensorflow":
            raise RuntimeError("tf.data needs the TensorFlow backend; put the layer in your model.")
        if labels:
            return self.augment(data, segment_ids=segment_ids, columns=columns), *labels
        if isinstance(data, Mapping):
            return self._augment_batch(data)
        if hasattr(data, "ragged_rank"):
            raise ValueError("Ids must be padded with 0; use `padded_batch` or `ids.to_tensor()`.")
        data = ops.convert_to_tensor(data)
        if ops.ndim(data) == 1 and segment_ids is None:
            rows = columns and {name: ops.convert_to_tensor(v)[None] for name, v in columns.items()}
            return keras.tree.map_structure(lambda x: x[0], self.augment(data[None], columns=rows))
        if ops.ndim(data) != 2:
            raise ValueError(f"Ids must be (batch, time), not {tuple(data.shape)}.")

        item_ids = ops.cast(data, "int32") if keras.backend.is_float_dtype(data.dtype) else data
        segments = Segments(segment_ids_of(item_ids, segment_ids))
        side = self.padding if segment_ids is None else "right"
        view, places = self._draw_view(item_ids, segments, columns is not None)
        moved = None
        if columns is not None:
            places = _close_gaps(places, view != 0, segments, side) if columns else places
            moved = gather_events(columns, places)
        if segment_ids is not None:  # They say where visits end, so they move too.
            segment_ids = _close_gaps(segment_ids, view != 0, segments, side)
        view = _close_gaps(view, view != 0, segments, side)
        return _given(ops.cast(view, data.dtype), segment_ids, moved)

    def check_mask_id(self) -> None:
        """Raise `ValueError` if the layer masks with another id than a `Catalog` reserves."""
        if self.mask and self.mask_id != MASK_ID:
            raise ValueError(f"mask_id={self.mask_id} is an item of a catalogue; use {MASK_ID}.")

    def compute_mask(self, item_ids: Tensor, mask: Tensor | None = None) -> None:
        return None  # A crop invalidates the incoming mask; the next layer masks by id.

    def compute_output_spec(
        self,
        item_ids: Tensor,
        segment_ids: Tensor | None = None,
        columns: Columns | None = None,
        training: bool = False,
    ) -> Any:
        given = _given(item_ids, segment_ids, columns)
        return keras.tree.map_structure(lambda x: keras.KerasTensor(x.shape, x.dtype), given)

    def _draw_view(self, item_ids: Tensor, segments: Segments, needs_places: bool) -> View:
        rates = {self._crop: self.crop, self._mask: self.mask, self._reorder: self.reorder}
        own = [partial(self._apply_own, operator, needs_places) for operator in self.operators]
        operators: list[Any] = [*filter(rates.get, rates), *own]
        limits = ops.full_like(segments.lengths, len(operators))
        choices = segments.draw_below(limits, self.seed_generator)
        # Running every operator on every history keeps shapes static, and is cheaper than grouping.
        view, places = item_ids, (unmoved := places_of(item_ids))
        for number, operator in enumerate(operators):
            changed_ids, chosen = operator(item_ids, unmoved, segments)
            view = ops.where(ops.equal(choices, number), ops.cast(changed_ids, view.dtype), view)
            places = ops.where(ops.equal(choices, number), chosen, places)
        is_left = segments.total(view != 0) > 0
        view = ops.where(segments.is_real, ops.where(is_left, view, item_ids), PADDING_ID)
        return view, ops.where(is_left, places, unmoved)

    def _crop(self, item_ids: Tensor, places: Tensor, segments: Segments) -> View:
        sizes = ops.maximum(_share(self.crop, segments.lengths), 1)
        return ops.where(
            segments.draw_run(sizes, self.seed_generator), item_ids, PADDING_ID
        ), places

    def _mask(self, item_ids: Tensor, places: Tensor, segments: Segments) -> View:
        ranks = segments.shuffle(segments.positions, segments.is_real, self.seed_generator)
        is_masked = ranks < _share(self.mask, segments.lengths)
        return ops.where(is_masked, self.mask_id, item_ids), ops.where(is_masked, 0, places)

    def _reorder(self, item_ids: Tensor, places: Tensor, segments: Segments) -> View:
        run = segments.draw_run(_share(self.reorder, segments.lengths), self.seed_generator)
        places = segments.shuffle(places, run, self.seed_generator)
        return ops.take_along_axis(item_ids, places - 1, axis=1), places

    def _apply_own(
        self,
        operator: Operator,
        needs_places: bool,
        item_ids: Tensor,
        places: Tensor,
        segments: Segments,
    ) -> View:
        """A user's operator returns only ids, so an item that has moved is traced by its id."""
        view = ops.cast(operator(item_ids, segments, self.seed_generator), item_ids.dtype)
        if not needs_places:
            return view, places
        is_source = ops.logical_and(
            ops.equal(view[:, :, None], item_ids[:, None]),
            ops.equal(segments.numbers[:, :, None], segments.numbers[:, None]),
        )
        sources = ops.max(ops.where(is_source, places[:, None], 0), axis=2)
        return view, ops.where(ops.equal(view, item_ids), places, sources)

    def _augment_batch(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        if "item_ids" not in batch:
            raise ValueError(f"A dictionary must hold the ids as 'item_ids'; it has {list(batch)}.")
        item_ids, given_segment_ids = batch["item_ids"], batch.get("segment_ids")
        shape = tuple(item_ids.shape)
        columns = {
            name: values
            for name, values in batch.items()
            if name not in ENTRIES and tuple(getattr(values, "shape", ()))[: len(shape)] == shape
        }
        if "target_ids" in batch:
            self.check_mask_id()
            source = Segments(segment_ids_of(item_ids, given_segment_ids))
            columns["target_ids"] = _are_targets(batch["target_ids"], source)
            if (times := batch.get("target_times")) is not None:  # Each event's own time moves.
                columns["target_times"] = ops.where(source.is_first, times, ops.roll(times, 1, 1))
        view, *rest, moved = self.augment(item_ids, segment_ids=given_segment_ids, columns=columns)
        augmented = {
            **batch,
            **moved,
            "item_ids": view,
            **dict(zip(["segment_ids"], rest, strict=False)),
        }
        if "target_ids" not in batch:
            return augmented
        # The old targets would leak: a reorder can move one into the history that predicts it.
        segment_ids = segment_ids_of(view, augmented.get("segment_ids"))
        final_ids = source.total(ops.where(source.is_last, batch["target_ids"], 0))
        next_ids = ops.pad(ops.where(moved["target_ids"], view, 0)[:, 1:], [(0, 0), (0, 1)])
        target_ids = ops.where(is_last := Segments(segment_ids).is_last, final_ids, next_ids)
        if times is not None:
            ends = source.total(ops.where(source.is_last, places_of(view), 0))
            final = ops.take_along_axis(times, ops.maximum(ends - 1, 0), axis=1)
            later = ops.roll(moved["target_times"], -1, 1)
            augmented["target_times"] = ops.where(
                is_last, final, ops.where(later > 0, later, times)
            )
        return {**augmented, "target_ids": ops.where(segment_ids > 0, target_ids, PADDING_ID)}


def _given(item_ids: Tensor, *others: Any) -> Any:
    """Return the ids alone, or with those of the others that are not None."""
    parts = (item_ids, *(other for other in others if other is not None))
    return parts if len(parts) > 1 else item_ids


def _are_targets(target_ids: Tensor, segments: Segments) -> Tensor:
    """Mark the events that were targets, and a history's first if all of its others were."""
    was_target = ops.pad(target_ids > 0, [(0, 0), (1, 0)])[:, :-1]
    return ops.where(segments.is_first, ops.equal(segments.total(target_ids == 0), 0), was_target)


def _share(rate: float, lengths: Tensor) -> Tensor:
    """Return floor(rate * length) in integers, since in floats 0.29 * 100 is below 29."""
    fraction = Fraction(rate).limit_denominator(1000)
    return lengths * fraction.numerator // fraction.denominator


def _close_gaps(view: Tensor, is_kept: Tensor, segments: Segments, padding: str | None) -> Tensor:
    """Move each history's kept values together, away from the side that is padded."""
    pads_left = padding == "left"
    if padding is None:
        starts_late = ops.any(segments.is_first[:, 1:], axis=1, keepdims=True)
        is_full = ops.all(segments.is_real, axis=1, keepdims=True)
        pads_left = ops.where(is_full, ops.any(starts_late), starts_late)
    num_kept = segments.total(is_kept)
    places = segments.positions - ops.where(pads_left, segments.lengths - num_kept, 0)
    slots = ops.logical_and(places >= 0, places < num_kept)
    return fill(slots, move_left(view, is_kept, ops.shape(view)[1]))
