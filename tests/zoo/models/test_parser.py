import gzip
import io

import pytest

import zoo as library
from tests import made_up
from tests.commands import evaluate, refusal, zoo
from tests.zoo.layers.test_spanning_tree import is_tree
from zoo.base.errors import ZooError

pytestmark = pytest.mark.xdist_group("parser")

SENTENCE = """# sent_id = s1
# text = Al mar.
1-2\tAl\t_\t_\t_\t_\t_\t_\t_\t_
1\tA\ta\tADP\tsp\t_\t3\tcase\t3:case\t_
2\tel\tel\tDET\tda\tDefinite=Def\t3\tdet:art\t3:det\t_
3\tmar\tmar\tNOUN\tnc\t_\t0\troot\t0:root\tSpaceAfter=No
3.1\tva\t_\t_\t_\t_\t_\t_\t3:conj\t_
4\t.\t.\tPUNCT\tfp\t_\t3\tpunct\t3:punct\t_

"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Only half trained, so that it makes every kind of mistake."""
    folder = tmp_path_factory.mktemp("parser") / "run"
    zoo("train", model="parser", hparams_set="tiny", train_steps=12, model_dir=folder)
    return folder


def by_the_conll_scorer(gold, system):
    scorer = pytest.importorskip("udtools.udeval")
    both = (scorer.load_conllu(io.StringIO(text), "file", {}) for text in (gold, system))
    scores = scorer.evaluate(*both)
    return {"las": scores["LAS"].f1, "uas": scores["UAS"].f1, "tag_accuracy": scores["UPOS"].f1}


def assert_scores_as_the_conll_scorer_does(run, gold, folder):
    (folder / "gold.conllu").write_text(gold)
    zoo("predict", model_dir=run, data=folder / "gold.conllu", output=folder / "said.conllu")
    expected = by_the_conll_scorer(gold, (folder / "said.conllu").read_text())
    found = evaluate(run, folder / "gold.conllu")
    assert 0 < expected["las"] < expected["uas"] < 1
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_its_scores_are_the_conll_scorers_with_subtypes_and_multiword_tokens(run, tmp_path):
    english = (
        "1\tthe\t_\tDET\t_\t_\t2\tdet:art\t_\t_\n2\tcat\t_\tNOUN\t_\t_\t3\tcsubj\t_\t_\n"
        "3\tsees\t_\tVERB\t_\t_\t0\troot\t_\t_\n4\ta\t_\tDET\t_\t_\t5\tdet\t_\t_\n"
        "5\tboat\t_\tPROPN\t_\t_\t3\tobj\t_\t_\n6\t.\t_\tPUNCT\t_\t_\t3\tpunct\t_\t_\n\n"
    )
    assert_scores_as_the_conll_scorer_does(run, SENTENCE + english, tmp_path)


@pytest.mark.slow
def test_its_scores_are_the_conll_scorers_on_a_real_treebank(run, shared_data, tmp_path):
    packed = (shared_data / "ud_english_ewt" / "en_ewt-ud-dev.conllu.gz").read_bytes()
    assert_scores_as_the_conll_scorer_does(run, gzip.decompress(packed).decode(), tmp_path)


def test_conllu_keeps_what_the_model_does_not_say(run, tmp_path):
    (tmp_path / "new.conllu").write_text(SENTENCE)
    zoo("predict", model_dir=run, data=tmp_path / "new.conllu", output=tmp_path / "said.conllu")
    (said,) = zoo("predict", model_dir=run, data=tmp_path / "new.conllu").json_lines()
    lines = [line.split("\t") for line in (tmp_path / "said.conllu").read_text().splitlines()]
    given = [line.split("\t") for line in SENTENCE.splitlines() if not line.startswith("3.1")]
    assert lines[:3] == given[:3] and lines[7:] == [[""]]
    answers = zip(said["tags"], said["heads"], said["relations"], strict=True)
    for line, old, (tag, head, relation) in zip(lines[3:7], given[3:7], answers, strict=True):
        assert line == [*old[:3], tag, *old[4:6], str(head), relation, "_", old[9]]


def test_any_sentence_gets_a_tree_with_one_root_and_only_that_has_the_relation_root(run):
    sentences = [[], ["cat"], ["?"] * 40, ["sees", "the", "of", "of", "a", ".", ".", "cat"] * 20]
    empty, *others = library.load(run).predict(sentences)
    assert empty["heads"] == []
    for said in others:
        assert is_tree(said["heads"])
        assert [kind == "root" for kind in said["relations"]] == [h == 0 for h in said["heads"]]


def test_an_overlong_sentence_is_refused_by_the_reader_and_by_the_export(run):
    model = library.load(run)
    with pytest.raises(ValueError, match="at most 1,000 can be parsed"):
        model.predict([["cat"] * 1001])
    with pytest.raises(ZooError, match="at most 1,000 tokens"):
        model._servable.call("raw", {"tokens": ["cat " * 1001]})


def test_it_learns_from_lists_without_tags(tmp_path):
    rows = [{"tokens": [f"w{n}", "b"], "heads": [2, 0], "relations": ["x", "y"]} for n in range(30)]
    data = made_up.write_json_lines(tmp_path / "trees.jsonl", rows)
    flags = {"model": "parser", "hparams_set": "tiny", "train_steps": 20}
    zoo("train", **flags, data=data, model_dir=tmp_path / "run")
    (said,) = library.load(tmp_path / "run").predict([["new", "b"]])
    assert (said["heads"], said["relations"], "tags" in said) == ([2, 0], ["x", "y"], False)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("\t3\tcase", "\t9\tcase", "line 4: the sentence's token 'A' has the head '9'"),
        ("\t3\tcase", "\t_\tcase", "has the head '_'"),
        ("\t0\troot", "\t1\troot", "lead back to it"),
        ("\tcase\t", "\t_\t", "has no relation"),
    ],
)
def test_a_faulty_tree_is_named(old, new, cause, tmp_path):
    (tmp_path / "a.conllu").write_text(SENTENCE.replace(old, new))
    assert cause in refusal(
        "train", model="parser", data=tmp_path / "a.conllu", model_dir=tmp_path / "r"
    )
