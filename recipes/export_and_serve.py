"""Train a model, export it for TF Serving, and send it requests.

With no argument it runs on the demo set, and queries the export in this process. Then start the
official server, and send the same requests over REST and gRPC:

    python recipes/export_and_serve.py
    docker compose -f saved_models/shop/compose.yaml up -d
    python recipes/export_and_serve.py --rest localhost:8501 --grpc localhost:8500
"""

import argparse
import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import common  # First, since it quiets TensorFlow.

# isort: split
from clients import ask_grpc, ask_rest

import kseqrec
from kseqrec.serving import LoadedExport, served_name

Ask = Callable[..., Mapping[str, Any]]


def main(args: argparse.Namespace) -> None:
    servers = {ask_rest: args.rest, ask_grpc: args.grpc}
    if any(servers.values()):
        for client, address in servers.items():
            if address:
                print(f"\n{address}, by {client.__name__}")
                show_requests(partial(client, address, served_name(args.out)), args)
        return

    with kseqrec.show_progress():
        settings = {"preset": args.preset, "model": "sasrec"} if args.preset else {}
        log = common.read_data(args)
        model = kseqrec.train(log, epochs=args.epochs, seed=args.seed, **settings)
    version = kseqrec.export(model, args.out)
    with LoadedExport(version) as loaded:
        show_requests(loaded.ask, args)
    print(f"\nTo serve {version}: docker compose -f {args.out / 'compose.yaml'} up")


def show_requests(ask: Ask, args: argparse.Namespace) -> None:
    history = json.loads((args.out / "request.json").read_text())["instances"][0]["history"]
    print(f"\nThe history: {history.split(chr(9))}")

    reply = ask("serving_default", history=[history, "a-new-item"], k=[5, 3])
    best = show("Next items", reply)
    show(f"With only an unknown id (is_popular={reply['is_popular'][1]})", reply, row=1)

    unfiltered = {field: [""] for field in ("allowed", "domain", "category")}
    filters = {**unfiltered, "exclude_seen": [True], "excluded": ["\t".join(best[:2])]}
    show("Without the first two", ask("recommend", history=[history], k=[3], **filters))
    candidates = "\t".join(reversed(best))
    show("Given candidates, in order", ask("score", history=[history], candidates=[candidates]))
    show("Similar to the first", ask("similar", item=best[:1], k=[3]))
    vector = ask("user_vectors", history=[history])["vectors"][0]
    print(f"The user's vector has {len(vector)} numbers.")


def show(title: str, reply: Mapping[str, Any], row: int = 0) -> list[str]:
    """Print a row's recommendations. Rows are padded to the largest k, so `count` is needed."""
    items = list(reply["items"][row][: reply["count"][row]])
    print(f"{title}: {items}")
    return items


if __name__ == "__main__":
    parser = common.make_parser(__doc__)
    parser.add_argument("--epochs", type=int, default=10, help="at most; default: %(default)s")
    parser.add_argument("--rest", metavar="HOST:PORT", help="only ask a running server, by REST")
    parser.add_argument("--grpc", metavar="HOST:PORT", help="likewise, by gRPC")
    common.add_shared_flags(parser, out="shop")
    main(parser.parse_args())
