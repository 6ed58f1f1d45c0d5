"""Answer requests through the session loader that TF Serving uses, without Keras or kseqrec."""

import json
import sys
from functools import cache
from pathlib import Path


def main():
    sys.modules.update(kseqrec=None, keras=None)  # Importing either now fails.
    import tensorflow as tf

    @cache
    def load(version):
        session = tf.compat.v1.Session(graph=tf.Graph())
        with session.graph.as_default():
            return session, tf.compat.v1.saved_model.load(session, ["serve"], version)

    def answer(version, name, fields):
        session, graph = load(version)
        signature = graph.signature_def[name]
        feed = {signature.inputs[field].name: values for field, values in fields.items()}
        try:
            reply = session.run({key: t.name for key, t in signature.outputs.items()}, feed)
        except tf.errors.InvalidArgumentError as error:
            return {"error": error.message}
        return {key: value.tolist() for key, value in reply.items()}

    requests = json.loads(Path(sys.argv[1]).read_text())
    answers = {label: answer(*request) for label, request in requests.items()}
    print(json.dumps(answers, default=bytes.decode, allow_nan=False))


if __name__ == "__main__":
    main()
