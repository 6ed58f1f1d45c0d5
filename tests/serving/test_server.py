"""End to end through the real TF Serving, wherever its program or a Docker engine is present."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import kseqrec
from kseqrec.serving import LoadedExport
from kseqrec.serving.examples import example_requests
from recipes.clients import ask_grpc, ask_rest

_SECONDS_TO_START = 60


def has_docker():
    checks = (["docker", "info"], ["docker", "compose", "version"])
    return shutil.which("docker") and not any(
        subprocess.run(check, capture_output=True).returncode for check in checks
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextlib.contextmanager
def serving(folder, rest_port, grpc_port):
    if shutil.which("tensorflow_model_server"):
        flags = {
            "model_name": folder.name,
            "model_base_path": folder,
            "port": grpc_port,
            "rest_api_port": rest_port,
            "enable_batching": "true",
            "batching_parameters_file": folder / "batching.config",
        }
        command = ["tensorflow_model_server", *(f"--{n}={value}" for n, value in flags.items())]
        with subprocess.Popen(command) as server:
            try:
                yield
            finally:
                server.kill()
        return
    compose = ["docker", "compose", "--project-name", f"kseqrec-test-{rest_port}"]
    ports = {"REST_PORT": str(rest_port), "GRPC_PORT": str(grpc_port)}
    options = {"cwd": folder, "env": os.environ | ports, "check": True}
    try:
        subprocess.run([*compose, "up", "--detach"], **options)
        yield
    finally:
        subprocess.run([*compose, "down"], **options)


def wait_for(address, version):
    deadline = time.monotonic() + _SECONDS_TO_START
    url = f"http://{address}/v1/models/shop/versions/{version.name}"
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError), urllib.request.urlopen(url, timeout=5) as reply:
            if json.load(reply)["model_version_status"][0]["state"] == "AVAILABLE":
                return
        time.sleep(0.2)
    pytest.fail(f"The server did not load {version}.")


@pytest.fixture(scope="module")
def server(request, tmp_path_factory):
    if not (shutil.which("tensorflow_model_server") or has_docker()):
        pytest.skip("neither tensorflow_model_server nor a Docker engine with Compose is present")
    model, ports = request.getfixturevalue("cycle_model"), (free_port(), free_port())
    version = kseqrec.export(model, tmp_path_factory.mktemp("served") / "shop")
    addresses = [f"127.0.0.1:{port}" for port in ports]
    with serving(version.parent, *ports):
        wait_for(addresses[0], version)
        yield model, version, dict(zip((ask_rest, ask_grpc), addresses, strict=True))


@pytest.mark.parametrize("client", [ask_rest, ask_grpc])
def test_every_signature_answers_as_it_does_here(server, client):
    model, version, addresses = server
    with LoadedExport(version) as loaded:
        for signature, fields in example_requests(model.backbone, None).items():
            reply = client(addresses[client], "shop", signature, **fields)
            for name, expected in loaded.ask(signature, **fields).items():
                if expected.dtype == np.float32:
                    np.testing.assert_allclose(reply[name], expected, atol=1e-4)
                else:
                    assert reply[name] == expected.tolist()


def test_the_example_request_works_as_it_stands(server):
    _, version, addresses = server
    url = f"http://{addresses[ask_rest]}/v1/models/shop:predict"
    with urllib.request.urlopen(url, (version.parent / "request.json").read_bytes()) as reply:
        (row,) = json.load(reply, parse_constant=pytest.fail)["predictions"]
    assert row["count"] >= 3


def test_requests_that_the_batcher_merges_keep_their_own_answers(server):
    def best_after(number):
        fields = {"history": [f"sku-{1 + number % 6}"], "k": [1 + number % 4]}
        reply = ask_rest(server[2][ask_rest], "shop", "serving_default", **fields)
        return reply["items"][0][0], reply["count"][0]

    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(best_after, range(96)))
    assert answers == [(f"sku-{1 + (number + 1) % 6}", 1 + number % 4) for number in range(96)]


def test_the_server_moves_on_to_a_new_version(server):
    model, version, addresses = server
    wait_for(addresses[ask_rest], kseqrec.export(model, version.parent, available=["sku-2"]))
    reply = ask_rest(addresses[ask_rest], "shop", "serving_default", history=["sku-3"], k=[2])
    assert reply["items"] == [["sku-2", ""]]
