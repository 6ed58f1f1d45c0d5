"""Cases SV-1 to SV-4: each method is trained, goes on with a new item, is moved and is served."""

import json

import numpy as np
import pandas as pd
import pytest

import kseqrec
from kseqrec.serving import LoadedExport
from kseqrec.serving.check import operations_in
from kseqrec.settings import MODELS
from tests.helpers import SMALL, ask_without_keras, run_python, running_eagerly

HISTORIES = [["e"], [*"abcde"], [*"ab"] + ["c"] * 9]
RELOAD = """
import json, sys, kseqrec
answers = {}
for folder in sys.argv[2:]:
    kseqrec.load(folder).save(folder + ".keras")
    table = kseqrec.recommend(kseqrec.load(folder + ".keras"), json.loads(sys.argv[1]), k=20)
    answers[folder] = table.to_dict("list")
print(json.dumps(answers))
"""
# What the exports may use. All are in TensorFlow's core, which the stock server links whole.
CORE_OPERATIONS = """
AddV2 All Any Assert AssignVariableOp BatchMatMulV2 BiasAdd BroadcastTo Cast ConcatV2 Const Cumsum
DisableCopyOnRead Einsum Equal Erfc Exp Fill FloorDiv FloorMod GatherV2 Greater GreaterEqual
HashTableV2 Identity Less LessEqual Log LogicalAnd LogicalNot LookupTableFindV2 LookupTableImportV2
MatMul Max Maximum Mean MergeV2Checkpoints Minimum Mul Neg NoOp NotEqual OnesLike Pack Pad PadV2
PartitionedCall Placeholder Prod Range ReadVariableOp RealDiv Relu Reshape ResourceGather RestoreV2
Rsqrt SaveV2 ScatterNd Select SelectV2 Shape ShardedFilename Size Softmax Square
StatefulPartitionedCall StaticRegexFullMatch StaticRegexReplace StopGradient StridedSlice StringJoin
StringLength StringSplitV2 StringStrip Sub Sum TensorScatterUpdate Tile TopKV2 Transpose Unique
Unpack UnsortedSegmentSum UpperBound VarHandleOp Where ZerosLike
"""

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("method", MODELS)]


def log_of(letters, first_user):
    rows = [
        (first_user + user, letters[(user + step) % len(letters)], step)
        for user in range(6)
        for step in range(4)
    ]
    items = pd.DataFrame({"item": [*letters]}).assign(odd=lambda table: table.index % 2)
    events = pd.DataFrame(rows, columns=["user", "item", "time"])
    return kseqrec.read_events(events, items, hierarchy="odd")


@pytest.fixture(scope="module")
def life(tmp_path_factory):
    folder, newer = tmp_path_factory.mktemp("life"), log_of("abcdef", first_user=10)
    models, requests, joined = {}, {}, ["\t".join(history) for history in HISTORIES]
    tested = ["\t".join(newer.history(user)[:-1]) for user in newer.users]
    for method in MODELS:
        with running_eagerly():
            options = {"epochs": 1, "refit": False}
            first = kseqrec.train(
                log_of("abcde", 0), model=method, max_length=4, **options, **SMALL
            )
            models[method] = (
                first,
                kseqrec.train(newer, folder / "new", start_from=first, seed=1, **options),
            )
        (folder / "new").rename(folder / method)
        version = kseqrec.export(kseqrec.load(folder / method), folder / "served" / method)
        asked = {
            "three": (joined, 3),
            "again": (joined, 3),
            "twenty": (joined, 20),
            "test": (tested, 5),
            **{f"alone {row}": ([history], 20) for row, history in enumerate(joined)},
        }
        for label, (histories, k) in asked.items():
            fields = {"history": histories, "k": [k] * len(histories)}
            requests[f"{method} {label}"] = (version, "serving_default", fields)
    reloaded = json.loads(run_python("-c", RELOAD, json.dumps(HISTORIES), *MODELS, cwd=folder))
    return folder, models, reloaded, ask_without_keras(requests, folder), newer


def test_sv1_a_moved_model_answers_alike_in_a_new_process(life, method):
    _, models, reloaded, *_ = life
    expected = kseqrec.recommend(models[method][1], HISTORIES, k=20)
    assert reloaded[method]["item"] == expected["item"].tolist()
    assert reloaded[method]["score"] == pytest.approx(expected["score"].tolist(), abs=1e-6)


def test_sv2_a_model_with_dropout_is_served_alike_twice_and_as_it_answers_here(life, method):
    _, models, _, replies, _ = life
    reply = replies[f"{method} three"]
    assert reply == replies[f"{method} again"]
    expected = kseqrec.recommend(models[method][1], HISTORIES, k=3)
    is_listed = np.array(reply["items"]) != ""
    assert np.array(reply["items"])[is_listed].tolist() == expected["item"].tolist()
    np.testing.assert_allclose(np.array(reply["scores"])[is_listed], expected["score"], atol=1e-5)


def test_sv3_rows_of_any_length_share_a_request_and_answer_as_they_do_alone(life, method):
    *_, replies, _ = life
    together = replies[f"{method} twenty"]
    assert (together["count"], np.shape(together["items"])) == ([5, 1, 3], (3, 20))
    for row in range(3):
        alone = replies[f"{method} alone {row}"]
        assert alone["items"] == [together["items"][row]]
        assert alone["scores"][0] == pytest.approx(together["scores"][row], abs=1e-5)


def test_sv4_old_items_go_on_from_their_vectors_and_the_new_one_is_served(life, method):
    _, models, _, replies, _ = life
    before, after = (kseqrec.item_vectors(model) for model in models[method])
    assert before.corrwith(after, axis=1).mean() > 0.6  # Another seed's would be near 0.
    assert replies[f"{method} twenty"]["items"][1][0] == "f"


def test_metrics_through_the_export_equal_the_reported_ones(life, method):
    _, models, _, replies, newer = life
    lists, targets = replies[f"{method} test"]["items"], newer.leave_one_out().test.targets
    ranks = np.array([items.index(t) + 1 for items, t in zip(lists, targets, strict=True)])
    reported = models[method][1].record.report["test"]
    assert np.mean(1 / np.log2(ranks + 1)) == pytest.approx(reported["ndcg@5"])


def test_the_graph_suits_the_stock_server(life, method):
    with LoadedExport(life[0] / "served" / method / "1") as loaded:
        graph = loaded.graph
    assert operations_in(graph) <= set(CORE_OPERATIONS.split())
    assert not any(f.attr["_XlaMustCompile"].b for f in graph.graph_def.library.function)
    for name, signature in graph.signature_def.items():
        if not name.startswith("__"):
            # The batcher joins inputs and splits outputs along the first axis, and pads the others.
            shapes = [[dim.size for dim in t.tensor_shape.dim] for t in signature.inputs.values()]
            assert shapes == [[-1]] * len(shapes)
            assert {t.tensor_shape.dim[0].size for t in signature.outputs.values()} == {-1}
            # REST has no half floats, and it would encode an output called *_bytes in base 64.
            tensors = {**signature.inputs, **signature.outputs}
            assert {t.dtype for t in tensors.values()} <= {1, 3, 7, 10}  # float, int, string, bool
            assert not any(field.endswith("_bytes") for field in tensors)
