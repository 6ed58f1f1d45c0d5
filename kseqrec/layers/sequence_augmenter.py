"""CL4SRec's augmentation: crop, mask and reorder."""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any, Literal

import keras
from keras import ops

from kseqrec.catalog import MASK_ID, PADDING_ID
from kseqrec.layers.common import Layer, Tensor, serializable
from kseqrec.layers.segments import Segments, fill, move_left, segment_ids_of

Operator = Callable[[Tensor, Segments, keras.random.SeedGenerator], Tensor]


@serializable
class SequenceAugmenter(Layer):
    """Return a random view of each history, made by one operator that is drawn for it.

    Call it with padded `item_ids` (batch, time) for a view of the same shape. With the
    `segment_ids` of packed rows, it returns the view and the view's segment ids. A view is never
    empty, and stays within its history's positions. Outside training the layer changes nothing.

    Args:
        mask_id: The id of the mask token. 0 is padding.
        crop: Keep a run of floor(crop * n) of a history's n items, and at least one.
        mask: Turn floor(mask * n) items into the mask token.
        reorder: Shuffle a run of floor(reorder * n) items. A rate of 0 leaves an operator out.
        operators: Further operators. Each is called with the ids, their `Segments` and a seed
            generator, and returns new ids of the same shape, where 0 drops an item.
        padding: The side on which a shortened view of a padded row is padded. By default it is
            the row's own. A full row is padded on the left if another is, or else on the right.
        seed: Fixes the sequence of views. `keras.utils.set_random_seed` does too.

    Example:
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
        self, item_ids: Tensor, segment_ids: Tensor | None = None, training: bool = False
    ) -> Tensor | tuple[Tensor, Tensor]:
        if training:
            return self.augment(item_ids, segment_ids=segment_ids)
        return item_ids if segment_ids is None else (item_ids, segment_ids)

    def augment(self, data: Any, *labels: Any, segment_ids: Tensor | None = None) -> Any:
        """Augment always, as in `dataset.map(augmenter.augment)`.

        Args:
            data: Ids, (batch, time) or (time,), or a batch of `to_dataset`. In such a batch each
                position's target becomes the next item of the view, unless that is masked, and
                the view's last position keeps the history's last target.
            *labels: Handed on unchanged, for a dataset of (ids, label) pairs.
            segment_ids: As in a call.
        """
        in_tf_graph = any(type(x).__name__ == "SymbolicTensor" for x in keras.tree.flatten(data))
        if in_tf_graph and keras.backend.backend() != "tensorflow":
            raise RuntimeError("tf.data needs the TensorFlow backend; put the layer in your model.")
        if labels:
            return self.augment(data, segment_ids=segment_ids), *labels
        if isinstance(data, Mapping):
            return self._augment_batch(data)
        if hasattr(data, "ragged_rank"):
            raise ValueError("Ids must be padded with 0; use `padded_batch` or `ids.to_tensor()`.")
        data = ops.convert_to_tensor(data)
        if ops.ndim(data) == 1 and segment_ids is None:
            return self.augment(data[None])[0]
        if ops.ndim(data) != 2:
            raise ValueError(f"Ids must be (batch, time), not {tuple(data.shape)}.")

        item_ids = ops.cast(data, "int32") if keras.backend.is_float_dtype(data.dtype) else data
        segments = Segments(segment_ids_of(item_ids, segment_ids))
        side = self.padding if segment_ids is None else "right"
        view = _close_gaps(self._draw_view(item_ids, segments), segments, side)
        if segment_ids is None:
            return ops.cast(view, data.dtype)
        return ops.cast(view, data.dtype), ops.where(view != 0, segment_ids, 0)

    def check_mask_id(self) -> None:
        """Refuse a mask token that is not the one which a `Catalog` reserves."""
        if self.mask and self.mask_id != MASK_ID:
            raise ValueError(f"mask_id={self.mask_id} is an item of a catalogue; use {MASK_ID}.")

    def compute_mask(self, item_ids: Tensor, mask: Tensor | None = None) -> None:
        return None  # A crop outdates an incoming mask; the next layer reads padding off the ids.

    def compute_output_spec(
        self, item_ids: Tensor, segment_ids: Tensor | None = None, training: bool = False
    ) -> Tensor | tuple[Tensor, Tensor]:
        return keras.tree.map_structure(
            lambda ids: keras.KerasTensor(ids.shape, ids.dtype), self.call(item_ids, segment_ids)
        )

    def _draw_view(self, item_ids: Tensor, segments: Segments) -> Tensor:
        rates = {self._crop: self.crop, self._mask: self.mask, self._reorder: self.reorder}
        operators = [*filter(rates.get, rates), *self.operators]
        limits = ops.full_like(segments.lengths, len(operators))
        choices = segments.draw_below(limits, self.seed_generator)
        # Running all on every history keeps shapes static, and costs less than sorting them out.
        view = item_ids
        for number, operator in enumerate(operators):
            changed = ops.cast(operator(item_ids, segments, self.seed_generator), item_ids.dtype)
            view = ops.where(ops.equal(choices, number), changed, view)
        view = ops.where(segments.total(view != 0) > 0, view, item_ids)
        return ops.where(segments.is_real, view, PADDING_ID)

    def _crop(self, item_ids: Tensor, segments: Segments, seed: Any) -> Tensor:
        sizes = ops.maximum(_share(self.crop, segments.lengths), 1)
        return ops.where(segments.draw_run(sizes, seed), item_ids, PADDING_ID)

    def _mask(self, item_ids: Tensor, segments: Segments, seed: Any) -> Tensor:
        ranks = segments.shuffle(segments.positions, segments.is_real, seed)
        return ops.where(ranks < _share(self.mask, segments.lengths), self.mask_id, item_ids)

    def _reorder(self, item_ids: Tensor, segments: Segments, seed: Any) -> Tensor:
        run = segments.draw_run(_share(self.reorder, segments.lengths), seed)
        return segments.shuffle(item_ids, run, seed)

    def _augment_batch(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        if "item_ids" not in batch:
            raise ValueError(f"A dictionary must hold the ids as 'item_ids'; it has {list(batch)}.")
        source_ids = segment_ids_of(batch["item_ids"], batch.get("segment_ids"))
        if "segment_ids" in batch:
            view, segment_ids = self.augment(batch["item_ids"], segment_ids=batch["segment_ids"])
            augmented = {**batch, "item_ids": view, "segment_ids": segment_ids}
        else:
            view = self.augment(batch["item_ids"])
            augmented, segment_ids = {**batch, "item_ids": view}, segment_ids_of(view)
        if "target_ids" not in batch:
            return augmented
        self.check_mask_id()
        # The old targets would not do: after a reorder, some stand among the items before them.
        source = Segments(source_ids)
        final_ids = source.total(ops.where(source.is_last, batch["target_ids"], 0))
        next_ids = ops.pad(view[:, 1:], [(0, 0), (0, 1)])
        target_ids = ops.where(Segments(segment_ids).is_last, final_ids, next_ids)
        is_target = ops.logical_and(segment_ids > 0, ops.not_equal(target_ids, MASK_ID))
        return {**augmented, "target_ids": ops.where(is_target, target_ids, PADDING_ID)}


def _share(rate: float, lengths: Tensor) -> Tensor:
    """Return floor(rate * length) in integers, since in floats 0.29 * 100 is below 29."""
    fraction = Fraction(rate).limit_denominator(1000)
    return lengths * fraction.numerator // fraction.denominator


def _close_gaps(view: Tensor, segments: Segments, padding: str | None) -> Tensor:
    """Move each history's remaining items together, away from the side that is padded."""
    is_kept = view != 0
    pads_left = padding == "left"
    if padding is None:
        starts_late = ops.any(segments.is_first[:, 1:], axis=1, keepdims=True)
        is_full = ops.all(segments.is_real, axis=1, keepdims=True)
        pads_left = ops.where(is_full, ops.any(starts_late), starts_late)
    num_kept = segments.total(is_kept)
    places = segments.positions - ops.where(pads_left, segments.lengths - num_kept, 0)
    slots = ops.logical_and(places >= 0, places < num_kept)
    return fill(slots, move_left(view, is_kept, ops.shape(view)[1]))
