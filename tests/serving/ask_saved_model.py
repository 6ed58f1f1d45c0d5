"""Answer requests through the session loader that TF Serving uses, without Keras or kseqrec."""

import json
import sys


def main():
    sys.modules.update(kseqrec=None, keras=None)  # Importing either now fails.
    import tensorflow as tf

    answers = []
    for folder, histories, k in json.loads(sys.argv[1]):
        with tf.compat.v1.Session(graph=tf.Graph()) as session:
            graph = tf.compat.v1.saved_model.load(session, ["serve"], folder)
            signature = graph.signature_def["serving_default"]
            feed = {signature.inputs["history"].name: histories, signature.inputs["k"].name: k}
            try:
                reply = session.run({key: t.name for key, t in signature.outputs.items()}, feed)
                answers.append({key: value.tolist() for key, value in reply.items()})
            except tf.errors.InvalidArgumentError as error:
                answers.append({"error": error.message})
    print(json.dumps(answers, default=bytes.decode, allow_nan=False))


if __name__ == "__main__":
    main()
