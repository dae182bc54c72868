"""What every agent must do, through the commands. A new agent is tested here with no new code."""

import base64
import dataclasses
import io
import json
import re
import sys

import gymnasium as gym
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import zoo as library
from tests import commands, environments, made_up, portable
from tests.commands import assert_identical, checkpoint, evaluate, read_json, refusal, zoo
from tests.http_server import serving
from tests.zoo.conftest import AGENTS
from zoo import models
from zoo.experience.episodes import Purpose, episode_seed

STEPS, SAVED_AT = 120, 97
CASES = [*(f"{name}:Sign" for name in AGENTS), "ppo:Dial", "dqn:Painted"]
SLOW_CASES = ["imitation:Dial", "reinforce:Numbered", "ppo:Painted"]


def demonstrations(environment, path):
    game, rows = gym.make(f"{environment}-v0").unwrapped, []
    for seed in range(60):
        observation = np.asarray(game.reset(seed=seed)[0]).tolist()
        action = [2 * game.door + 2] if environment == "Dial" else 5 + game.door
        rows.append({"observation": observation, "action": action})
    return made_up.write_json_lines(path, rows)


@dataclasses.dataclass
class Case:
    flags: dict
    folder: object
    table: object  # of observations, with the best actions


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(c, marks=[pytest.mark.xdist_group(c), *[pytest.mark.slow] * (c in SLOW_CASES)])
        for c in CASES + SLOW_CASES
    ],
)
def agent(request, tmp_path_factory):
    folder, (model, environment) = tmp_path_factory.mktemp("agent"), request.param.split(":")
    table = demonstrations(environment, folder / "best.jsonl")
    flags = {"model": model, "data": f"gym:{environment}-v0", "hparams_set": "tiny"}
    flags |= {"hparams": "discount=0.3", "train_steps": STEPS, "eval_every": STEPS}
    if environment == "Dial":  # a continuous policy needs more tries
        flags["hparams"] += ",round_epochs=2,batch_size=256,learning_rate=0.01"
    if models.get(model).experience.needs_teachers:
        flags |= {"hparams": None, "demonstrations": table}
    zoo("train", **flags, save_every=SAVED_AT, model_dir=folder / "run")
    return Case(flags, folder / "run", table)


def test_it_learns_and_its_score_is_that_of_its_export_on_fresh_episodes(agent):
    scores = evaluate(agent.folder, None, episodes=40, seed=3)
    predictor, game, returns = library.load(agent.folder), gym.make(agent.flags["data"][4:]), []
    for number in range(40):
        observation, total = game.reset(seed=episode_seed(Purpose.TEST, 3, number))[0], 0
        for _ in range(10):
            (said,) = predictor.predict([observation])
            action = np.array(said.pop("action"), game.action_space.dtype)[()]
            observation, reward, *_ = game.step(action)
            total += reward
        returns.append(total)
    assert not said
    assert scores["mean_return"] == pytest.approx(np.mean(returns), rel=1e-4)
    assert scores["mean_return"] > 8
    assert (scores["episodes"], scores["mean_length"]) == (40, 10)
    assert "random actions" in (page := (agent.folder / "report.html").read_text())
    assert "found nothing wrong" in page
    assert ("Return of an episode" in page) == bool(scores["environment_steps"])


def test_a_killed_run_resumes_with_its_memory_and_equals_an_unbroken_one(agent, tmp_path):
    moved = commands.copy_as_if_killed(agent.folder, tmp_path / "moved", STEPS)
    resumed = commands.train_without_export(**agent.flags, model_dir=moved)
    assert f"from step {SAVED_AT}" in resumed.err
    assert "warning" not in resumed.err
    assert_identical(checkpoint(moved, STEPS), checkpoint(agent.folder, STEPS))


def test_the_command_the_server_and_plain_tensorflow_give_the_same_actions(agent):
    export = agent.folder / "export" / "1"
    rows = [json.loads(line) for line in agent.table.read_text().splitlines()]
    seen, best = ([row[name] for row in rows] for name in ("observation", "action"))
    said = [
        one["action"] for one in zoo("predict", model_dir=export, data=agent.table).json_lines()
    ]
    np.testing.assert_allclose(said, best, atol=0.9)
    with serving(export) as client:
        served = client.post(json.dumps({"instances": seen}), ":predict").json["predictions"]
    np.testing.assert_allclose(served, said, rtol=1e-5)
    signature = tf.saved_model.load(str(export)).signatures["serving_default"]
    dtype = signature.structured_input_signature[1]["observation"].dtype
    np.testing.assert_allclose(
        signature(observation=tf.constant(seen, dtype))["action"], said, 1e-5
    )
    stored = tf.train.list_variables(str(export / "variables" / "variables"))
    assert not [name for name, _ in stored if name.startswith(("train_op", "value"))]
    assert len(zoo("predict", model_dir=export, data=agent.flags["data"]).json_lines()) == 10


@pytest.mark.slow
@pytest.mark.parametrize("format", portable.FORMATS)
def test_another_runtime_gives_the_same_actions(agent, format, tmp_path):
    folder = portable.export(agent.folder, format, export_dir=tmp_path)
    expected = zoo("predict", model_dir=agent.folder, data=agent.table).json_lines()
    assert portable.predictions(folder, agent.table) == commands.approximately(expected)


def test_the_report_shows_an_episode_where_it_can_be_drawn(agent):
    gifs = re.findall(r"image/gif;base64,([^\"]+)", (agent.folder / "report.html").read_text())
    frames = [Image.open(io.BytesIO(base64.b64decode(gif))).n_frames for gif in gifs]
    assert frames == ([11] if "Painted" in agent.flags["data"] else [])


def quickly(model_dir, model="dqn", data="gym:Sign-v0", **flags):
    flags = {"hparams_set": "tiny", "eval_every": 10**6, **flags}
    return commands.train_without_export(model=model, data=data, model_dir=model_dir, **flags)


def test_the_seed_decides_the_run_and_environment_steps_its_length(tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        printed = quickly(tmp_path / name, seed=seed, environment_steps=340).err
    assert re.search(r"step 64/64  328 environment steps  return \d", printed)
    one, same, other = (checkpoint(tmp_path / name, 64) for name in "abc")
    assert_identical(one, same)
    assert not np.array_equal(one["train_op/experience"], other["train_op/experience"])
    assert "from step 64" in quickly(tmp_path / "a", seed=1, environment_steps=360).err
    assert read_json(tmp_path / "a", "metrics.json")["evaluations"][-1]["environment_steps"] == 360


def test_a_time_limit_is_no_terminal_state(tmp_path):
    """Rewards of 1 for ever are worth 5, and those of one episode at most 1.8."""
    hparams = "discount=0.8,episode_limit=2,target_every=10,learning_rate=0.02"
    quickly(tmp_path, data="gym:Endless-v0", hparams=hparams, train_steps=300)
    records = map(json.loads, (tmp_path / "metrics.jsonl").read_text().splitlines())
    last = [one for one in records if one["kind"] == "train"][-1]
    assert last["agent/q_value"] == pytest.approx(5, abs=0.1)
    assert last["environment/episode_return"] == 2


@pytest.mark.parametrize(
    ("model", "hparams", "kind"),
    [
        (
            "dqn",
            "learning_rate=0.3,target_every=1,layer_norm=false,n_steps=1",
            "diverging_q_values",
        ),
        ("reinforce", "learning_rate=3,entropy_weight=0", "collapsed_entropy"),
    ],
)
def test_the_doctor_names_what_goes_wrong_with_an_agent(model, hparams, kind, tmp_path):
    quickly(tmp_path, model, "gym:CartPole-v1", hparams=hparams, train_steps=150)
    assert f'"{kind}"' in (tmp_path / "findings.jsonl").read_text()


def test_dagger_learns_from_another_run_and_resumes_only_with_that(tmp_path):
    table = demonstrations("Sign", tmp_path / "best.jsonl")
    quickly(tmp_path / "expert", "imitation", demonstrations=table, train_steps=60)
    flags = {"expert": tmp_path / "expert", "environment_steps": 800, "save_every": 50}
    assert "--model=imitation" in quickly(tmp_path / "run", None, **flags).err
    assert evaluate(tmp_path / "run", None)["mean_return"] == 10
    moved = commands.copy_as_if_killed(tmp_path / "run", tmp_path / "moved", 60)
    assert "from step 50" in quickly(moved, "imitation", **flags).err
    assert_identical(checkpoint(moved, 60), checkpoint(tmp_path / "run", 60))
    flags |= {"hparams_set": "tiny", "expert": moved, "data": "gym:Sign-v0"}
    moved.joinpath("metrics.json").unlink()
    moved.joinpath("model.ckpt-60.index").unlink()
    assert "--expert is" in refusal("train", **flags, model_dir=tmp_path / "run")
    assert "an action is 1 number" in refusal("train", **flags | {"data": "gym:Dial-v0"})


def test_resuming_says_so_where_the_environment_does_not_repeat_itself(tmp_path):
    quickly(tmp_path, data="gym:Unseeded-v0", train_steps=5)
    assert "will differ" in quickly(tmp_path, data="gym:Unseeded-v0", train_steps=9).err


@pytest.mark.slow
def test_a_users_environment_comes_from_its_module_and_never_from_the_run(tmp_path):
    flags = {"model_dir": tmp_path, "user_module": environments.__file__}
    started = commands.start("train", data="gym:Numbered-v0", environment_steps=3000, **flags)
    trained = commands.finish(started)
    assert "--model=ppo" in trained.err and trained.status == 0, trained.err
    alone = commands.finish(commands.start("evaluate", model_dir=tmp_path))
    assert alone.status and "--user_module" in alone.err and alone.err.count("\n") == 1
    assert "mean_return" in commands.finish(commands.start("evaluate", **flags)).out


@pytest.mark.slow
def test_agents_can_be_searched_compared_started_warm_and_limited_in_time(tmp_path):
    flags = {"data": "gym:Sign-v0", "hparams_set": "tiny"}
    one, other = tmp_path / "one", tmp_path / "other"
    zoo("search", **flags, environment_steps=1000, trials=2, processes=1, model_dir=one)
    limits = {"environment_steps": 10**8, "time_limit": 12}
    model = library.fit(**flags, **limits, warm_start_from=one, model_dir=other)
    assert model.evaluate(episodes=3)["environment_steps"] < 10**7
    printed = zoo("compare", str(one), str(other), data="gym:Sign-v0", output=tmp_path / "c.html")
    assert "mean_return" in printed.out


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"data": "gym:cartpole"}, "did you mean gym:CartPole-v"),
        ({"data": "gym:this:CartPole-v1"}, "no such environment"),
        ({"data": "sample:digits"}, "as in --data=gym:CartPole-v1"),
        ({"model": "swem"}, "only agents learn"),
        ({"data": "gym:Dial-v0"}, "continuous, and dqn chooses among discrete ones; use .*ppo"),
        ({"data": "gym:Named-v0"}, "observations are a Dict.*FlattenObservation"),
        ({"data": "gym:Switches-v0"}, "actions are a MultiBinary"),
        ({"data": "gym:Old-v0"}, "cannot start"),
        ({"data": "gym:Broken-v0"}, "the reward nan in step 4"),
        ({"model": "imitation"}, "needs --expert=RUN"),
        ({"expert": "run"}, "is for --model=imitation"),
        ({"environment_steps": 5}, "less than the 1,032 of the first round"),
        ({"environment_steps": 5000, "train_steps": 5}, "give only one"),
        ({"epochs": 2}, "no epochs"),
        ({"folds": 2}, "leave out --folds"),
        ({"eval_data": "gym:Sign-v0"}, "leave out --eval_data"),
        ({"strategy": "mirrored"}, "one device"),
        ({"hparams": "dropout=0.1"}, "no use for the hparam dropout"),
        ({"hparams": "hidden=[9999999,9999999]"}, "training needs at least"),
        ({"data": "gym:Painted-v0", "hparams": "memory_size=1000000000"}, "memory needs"),
        ({"model": "ppo", "hparams": "batch_size=9999"}, "a round has only"),
        ({"model": "swem", "data": None, "environment_steps": 9}, "is for agents"),
    ],
)
def test_what_cannot_work_gets_one_line(flags, cause, tmp_path):
    flags = {"model": "dqn", "data": "gym:Sign-v0", "model_dir": tmp_path / "run", **flags}
    assert re.search(cause, refusal("train", **flags))


def test_without_gymnasium_it_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    assert "pip install '.[gym]'" in refusal("train", model="ppo", model_dir=tmp_path)
