"""The clients against canned replies, in the formats of TF Serving's API documentation."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import grpc
import pytest
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

from kseqrec.serving import predict_request
from recipes.clients import ask_grpc, ask_rest

FIELDS = {"history": ["é\tb", ""], "k": [2, 1], "exclude_seen": [True, False]}
REPLY = {"items": [["é", "c"], ["a", ""]], "scores": [[2.0, 1.0], [0.5, 0.0]], "count": [2, 1]}


def test_the_rest_client_sends_columns_and_shows_a_refusal():
    received = []

    class Canned(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            received.append((self.path, body))
            is_first = len(received) == 1
            self.send_response(200 if is_first else 400)
            self.end_headers()
            self.wfile.write(
                json.dumps({"outputs": REPLY} if is_first else {"error": "k"}).encode()
            )

    with HTTPServer(("127.0.0.1", 0), Canned) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"127.0.0.1:{server.server_port}"
        assert ask_rest(address, "shop", "recommend", **FIELDS) == REPLY
        with pytest.raises(ValueError, match=r'refused.*"error": "k"'):
            ask_rest(address, "shop", "recommend", **FIELDS)
        server.shutdown()
    sent = {"signature_name": "recommend", "inputs": FIELDS}
    assert received[0] == ("/v1/models/shop:predict", sent)


def test_the_grpc_client_sends_what_the_warm_up_does():
    received = []

    class Canned(prediction_service_pb2_grpc.PredictionServiceServicer):
        def Predict(self, request, context):
            received.append(request)
            outputs = {name: tf.make_tensor_proto(values) for name, values in REPLY.items()}
            return predict_pb2.PredictResponse(outputs=outputs)

    server = grpc.server(ThreadPoolExecutor(1))
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(Canned(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        assert ask_grpc(f"127.0.0.1:{port}", "shop", "recommend", **FIELDS) == REPLY
    finally:
        server.stop(None)
    assert received == [predict_request("shop", "recommend", FIELDS)]
