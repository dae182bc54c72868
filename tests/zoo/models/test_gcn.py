import numpy as np
import pytest

import zoo as library
from tests import made_up
from tests.commands import (
    approximately,
    assert_identical,
    checkpoint,
    copy_as_if_killed,
    evaluate,
    read_json,
    refusal,
    train_without_export,
    zoo,
)

pytestmark = pytest.mark.xdist_group("gcn")

NODES, STEPS = 150, 24
HPARAMS = "hidden=[8],ema_decay=0,calibrate_probabilities=false,min_count=1"
TURNS = ",agreement=true,agreement_size=4,classifier_turn=4,agreement_turn=2"


def graph(seed=0):
    """Its edges repeat, come both ways round, and include loops; the last node has none."""
    random = np.random.default_rng(seed)
    nodes = [
        {
            "name": f"node {n}",
            "split": ["train", "val", "test", "none", "test"][n % 5],
            "words": " ".join(map(str, sorted({n % 3, *random.integers(12, size=3)}))),
            "label": "abc"[n % 3],
        }
        for n in range(NODES)
    ]
    ends = random.integers(NODES // 3 - 1, size=(400, 2)) * 3 + random.integers(3, size=(400, 1))
    return nodes, [{"source": f"node {a}", "target": f"node {b}"} for a, b in ends]


def files(folder, nodes, edges):
    folder.mkdir(exist_ok=True)
    both = {"data": nodes, "edges": edges}
    return {flag: made_up.write_rows(folder / f"{flag}.csv", rows) for flag, rows in both.items()}


def flags(more=""):
    return {
        "id_column": "name",
        "split_column": "split",
        "column_types": "words=tokens",
        "hparams": HPARAMS + more,
        "train_steps": STEPS,
        "eval_every": STEPS,
    }


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gcn")
    zoo("train", **files(folder, *graph()), **flags(), model_dir=folder / "run")
    return folder / "run"


def test_on_a_new_graph_it_computes_kipf_and_wellings_formula(run, tmp_path):
    nodes, edges = graph(seed=1)
    said = zoo("predict", model_dir=run, **files(tmp_path, nodes, edges)).json_lines()
    adjacency = np.eye(NODES)
    for edge in edges:
        a, b = (int(name.split()[1]) for name in edge.values())
        adjacency[a, b] = adjacency[b, a] = 1
    adjacency /= np.sqrt(np.outer(adjacency.sum(0), adjacency.sum(0)))
    terms = (run / "schema" / "bag_terms.txt").read_text().splitlines()
    having = np.array([[t in n["words"].split() for t in terms] for n in graph()[0]]).sum(0)
    x = np.array([[term in node["words"].split() for term in terms] for node in nodes])
    x = x * (1 + np.log((1 + NODES) / (1 + having)))
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    w = checkpoint(run, STEPS)
    hidden = np.maximum(adjacency @ x @ w["classifier/bag/kernel"], 0)
    odds = np.exp(adjacency @ hidden @ w["logits/kernel"] + w["logits/bias"])
    found = [list(one["probabilities"].values()) for one in said]
    np.testing.assert_allclose(found, odds / odds.sum(1, keepdims=True), atol=1e-4)
    assert [one["id"] for one in said] == [node["name"] for node in nodes]


def test_evaluate_scores_the_test_nodes_within_the_whole_graph(run):
    data = run.with_name("data.csv")  # whose edges are known from training
    said = zoo("predict", model_dir=run, data=data).json_lines()
    pairs = zip(said, graph()[0], strict=True)
    losses = [-np.log(s["probabilities"][n["label"]]) for s, n in pairs if n["split"] == "test"]
    found = evaluate(run, data)
    assert (found["examples"], found["loss"]) == (60, pytest.approx(np.mean(losses), rel=1e-4))
    assert read_json(run, "metrics.json")["best"]["examples"] == 30


def test_nodes_in_memory_bring_their_neighbours(run):
    nodes, edges = graph()
    for node in nodes:
        own = (edge["target"] for edge in edges if edge["source"] == node["name"])
        node["neighbours"] = [name.replace(" ", "_") for name in own]
    expected = zoo("predict", model_dir=run, data=run.with_name("data.csv")).json_lines()
    assert library.load(run).predict(nodes) == approximately(expected)


@pytest.fixture(scope="module")
def with_agreement(tmp_path_factory):
    folder = tmp_path_factory.mktemp("agreement")
    given = {**files(folder, *graph()), **flags(TURNS), "save_every": 2, "keep_checkpoints": 20}
    zoo("train", **given, model_dir=folder / "run")
    return given, folder / "run"


def test_labels_outside_train_and_val_never_reach_training(with_agreement, tmp_path):
    (given, run), (nodes, edges) = with_agreement, graph()
    for number, node in enumerate(nodes):
        if node["split"] not in ("train", "val"):
            node["label"] = ["b", "", "unheard of"][number % 7 % 3]
    train_without_export(**given | files(tmp_path, nodes, edges), model_dir=tmp_path / "run")
    assert_identical(checkpoint(tmp_path / "run", STEPS), checkpoint(run, STEPS))


def test_the_two_networks_learn_in_turn_and_resume_exactly(with_agreement, tmp_path):
    given, run = with_agreement

    def moved(start):
        before, after = checkpoint(run, start), checkpoint(run, start + 2)
        return {n.split("/")[0] for n in after if not np.array_equal(before[n], after[n])}

    counters = {"global_step", "train_op"}
    assert moved(8) - counters == {"classifier", "logits"}
    assert moved(10) - counters == {"agreement"}
    resumed = copy_as_if_killed(run, tmp_path / "run", STEPS)
    assert "from step 22" in train_without_export(**given, model_dir=resumed).err
    assert_identical(checkpoint(resumed, STEPS), checkpoint(run, STEPS))


def test_faults_in_a_graph_are_named(run, tmp_path):
    def fault(nodes, pairs, **changes):
        return refusal("predict", model_dir=run, **files(tmp_path, nodes, pairs) | changes)

    nodes, edges = graph()
    stray = [*edges[:2], {"source": "node 1", "target": "nobody"}]
    assert "edges.csv, line 4: 'nobody' is no node" in fault(nodes, stray)
    assert "line 152: an earlier node has the id 'node_0'" in fault([*nodes, nodes[0]], edges)
    assert "with source and target" in fault(nodes, [{"a": "node 1", "b": "node 2"}])
    assert "with --edges" in fault(nodes, edges, edges=None)


def test_a_split_column_also_parts_a_plain_table(tmp_path):
    data = made_up.write_rows(tmp_path / "a.csv", graph()[0])
    given = {**flags(), "hparams": None, "model": "tabular", "hparams_set": "tiny"}
    said = zoo("train", data=data, **given, model_dir=tmp_path / "run").err
    assert "on 30 examples with 30 more for validation" in said
    assert evaluate(tmp_path / "run", data)["examples"] == 60
    unsplit = [{name: cell for name, cell in row.items() if name != "split"} for row in graph(1)[0]]
    assert (
        evaluate(tmp_path / "run", made_up.write_rows(tmp_path / "b.csv", unsplit))["examples"]
        == 150
    )


@pytest.mark.parametrize("text", ["", "source,target\n"])
def test_training_refuses_a_table_without_edges(text, tmp_path):
    given = files(tmp_path, *graph())
    given["edges"].write_text(text)
    said = refusal("train", model="gcn", **given, id_column="name", model_dir=tmp_path / "run")
    assert "edges.csv: has no edges" in said
