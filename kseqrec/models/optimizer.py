"""The optimiser with which the models reach their published figures."""

import keras

from kseqrec.models.backbone import Preset, check_preset


def make_optimizer(steps: int, preset: Preset = None) -> keras.optimizers.Optimizer:
    """Return AdamW with warm-up, cosine decay and strong weight decay, or the papers' plain Adam.

    Args:
        steps: How long training will take: `epochs * len(dataset)`. The rate then reaches 0.
        preset: "paper" for Adam at 0.001.
    """
    check_preset(preset)
    if preset == "paper":
        return keras.optimizers.Adam(0.001)
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, steps - steps // 20, warmup_target=0.005, warmup_steps=steps // 20
    )
    optimizer = keras.optimizers.AdamW(schedule, weight_decay=0.6)
    optimizer.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])
    return optimizer
