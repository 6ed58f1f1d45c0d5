"""Run a model from a fixed random state. As a script: every `.keras` file of a folder."""

import json
import sys
from pathlib import Path

import keras
import numpy as np
from keras import ops


def rewind(model):
    for variable in model.variables:
        if variable.name == "seed_generator_state":
            variable.assign(np.array([7, 0], variable.dtype))


def replay(model, ids, training=False):
    """Return the answers, and leave the weights as they were."""
    weights = model.get_weights()
    rewind(model)
    answers = ops.convert_to_numpy(ops.cast(model(ids, training=training), "float32"))
    model.set_weights(weights)
    return answers


if __name__ == "__main__":
    import kseqrec.models  # noqa: F401

    folder, ids = Path(sys.argv[1]), np.array(json.loads(sys.argv[2]), "int32")
    models = {path.stem: keras.saving.load_model(path) for path in folder.iterdir()}
    print(json.dumps({n: [replay(m, ids).tolist(), len(m.weights)] for n, m in models.items()}))
