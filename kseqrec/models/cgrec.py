"""CGRec (Park et al., CIKM 2023): one model for several domains, guided by their categories."""

from typing import Any

from kseqrec.catalog import Catalog
from kseqrec.layers import HierarchicalPredictor, NextCategoryObjective, NextItemObjective
from kseqrec.layers.common import serializable
from kseqrec.layers.next_item import Loss
from kseqrec.models.backbone import Backbone, Preset
from kseqrec.models.method import Method, causal_states, resolve_backbone, weighted_targets
from kseqrec.models.task import batch_inputs


@serializable
class CGRec(Method):
    """SASRec that reads each item's category path, and predicts the next one level by level.

    That is one half of the method. For the other, fit it with `callbacks.ShapleyReweighter`.

    Args:
        catalog: The items, with their domains, categories or both.
        backbone: An existing backbone to train further, in place. By default a new one.
        preset: "paper" for the paper's architecture and loss.
        loss: At every level: "sampled_softmax" (the default), "softmax", "bce" or "bpr".
        num_negatives: How many negative items the sampled softmax draws for a batch.
        level_weight: The factor of each category level's loss: 0.1, or the paper's 1.
        **kwargs: A new backbone's settings, such as `hidden_dim`; see `Backbone.create`.
    """

    paper_loss = "bpr"

    def __init__(
        self,
        catalog: Catalog,
        backbone: Backbone | None = None,
        preset: Preset = None,
        loss: Loss | None = None,
        num_negatives: int = 512,
        level_weight: float | None = None,
        **kwargs: Any,
    ) -> None:
        if backbone is None:
            kwargs = {"use_categories": True, "score_ids_only": bool(preset), **kwargs}
        backbone = resolve_backbone(catalog, backbone, preset, kwargs)
        items, loss = backbone.item_embedding, self.resolve_loss(loss, preset)
        if items.catalog.levels != catalog.levels:
            raise ValueError(
                "The backbone's catalogue has other domains or categories. Read the log with "
                "`domain=` and `hierarchy=` before you make the backbone."
            )
        if level_weight is None:
            level_weight = 1.0 if preset else 0.1
        objectives = [
            NextCategoryObjective(items, level, loss, weight=level_weight, name=f"level_{level}")
            for level in range(1, len(items.catalog.levels) + 1)
        ]
        objectives.append(NextItemObjective(items, loss, num_negatives, name="next_item"))
        predictor = HierarchicalPredictor(len(objectives), residual=not preset, name="predictor")

        inputs = batch_inputs("item_ids", "segment_ids", "target_ids")
        queries = predictor(causal_states(backbone, inputs))
        targets = weighted_targets(items.catalog, inputs)
        outputs = {
            objective.name: objective(query, **targets)
            for objective, query in zip(objectives, queries, strict=True)
        }

        super().__init__(backbone, inputs, outputs, **kwargs)
        self.settings = {
            "preset": preset,
            "loss": loss,
            "num_negatives": num_negatives,
            "level_weight": level_weight,
        }
