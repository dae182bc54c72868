"""The agents' losses and updates, from their model_fns, against NumPy and SciPy."""

import numpy as np
import pytest
import tensorflow as tf
from scipy import special, stats

import tests.environments  # noqa: F401
from input_fns.sources.environment import Environment
from input_fns.sources.source import ReaderOptions
from input_fns.typed_json import dump
from zoo import models
from zoo.hparams import parsing
from zoo.storage.folder import FORMAT_VERSION

pytestmark = pytest.mark.both_versions

RANDOM = np.random.default_rng(0)
SEEN, AFTER = RANDOM.normal(size=(2, 40, 3)).astype(np.float32)
NUMBERS = ("return", "advantage", "log_probability")
LABELS = {name: RANDOM.normal(size=40).astype(np.float32) for name in NUMBERS}
LABELS["discount"] = np.float32(RANDOM.choice([0, 0.9], 40))
CHOICES = {"Sign": RANDOM.integers(3, size=40), "Dial": np.float32(RANDOM.normal(size=(40, 1)))}


class Agent:
    """In training, on one batch, with random weights."""

    def __init__(self, name, environment="Sign", **hparams):
        model = models.get(name)
        plain = {"hidden": [5], "activation": "tanh", "layer_norm": False, "total_steps": 100}
        hparams = parsing.build(
            model.hparams, {**plain, "normalise_observations": False, **hparams}
        )
        layout = Environment(f"gym:{environment}-v0").survey(None)
        schema = model.data.draft(layout, dump(hparams), ReaderOptions()).to_json()
        params = {"hparams": hparams, "schema": schema | {"format_version": FORMAT_VERSION}}
        with tf.Graph().as_default():
            self.seen = tf.compat.v1.placeholder_with_default(SEEN, [None, 3])
            features = {"observation": self.seen, "next_observation": tf.constant(AFTER)}
            labels = {k: tf.constant(v) for k, v in LABELS.items()}
            labels["choice"] = tf.constant(CHOICES[environment])
            self.spec = model.model_fn(features, labels, "train", params)
            self.variables = {one.op.name: one for one in tf.compat.v1.global_variables()}
            self.run = tf.compat.v1.Session().run
            self.run(tf.compat.v1.global_variables_initializer())
            random = np.random.default_rng(1)
            for one in tf.compat.v1.trainable_variables():
                self.run(one.assign(random.normal(0, 0.7, one.shape)))

    def weights(self):
        return self.run(self.variables)


def forward(weights, x, tower, last):
    x = np.tanh(x @ weights[f"{tower}/dense1/kernel"] + weights[f"{tower}/dense1/bias"])
    return x @ weights[f"{last}/kernel"] + weights[f"{last}/bias"]


def policy(weights, environment, choices=None):
    """The log probabilities of the choices, and the mean entropy."""
    y = forward(weights, SEEN, "policy", "logits")
    choices = CHOICES[environment] if choices is None else choices
    if environment == "Dial":
        normal = stats.norm(y, np.exp(weights["logits/log_deviation"]))
        return normal.logpdf(choices)[:, 0], normal.entropy().mean()
    logs = special.log_softmax(y, axis=1)
    return logs[np.arange(40), choices], stats.entropy(np.exp(logs), axis=1).mean()


@pytest.mark.parametrize("environment", CHOICES)
@pytest.mark.parametrize("name", ["ppo", "reinforce"])
def test_a_policy_gradient_has_its_papers_loss_and_notes_what_it_did(name, environment):
    agent = Agent(name, environment, value_weight=0.3, entropy_weight=0.2)
    weights, advantage = agent.weights(), LABELS["advantage"]
    (logs, entropy), value = (
        policy(weights, environment),
        forward(weights, SEEN, "value", "value/output"),
    )
    ratio = np.exp(logs - LABELS["log_probability"])
    assert ratio.min() < 0.8 < 1.2 < ratio.max()
    clipped = np.minimum(ratio * advantage, np.clip(ratio, 0.8, 1.2) * advantage)
    gain = (clipped if name == "ppo" else logs * advantage).mean()
    expected = -gain + 0.3 * np.mean((value[:, 0] - LABELS["return"]) ** 2) - 0.2 * entropy
    assert agent.run(agent.spec.loss) == pytest.approx(expected, rel=1e-4)

    noted = agent.run(agent.spec.predictions)
    np.testing.assert_allclose(noted["value"], value[:, 0], atol=1e-5)
    logs = policy(weights, environment, noted["choice"])[0]
    np.testing.assert_allclose(noted["log_probability"], logs, atol=1e-4)
    choice = noted["choice"]
    action = np.clip(4 + 3 * choice, 1, 7) if environment == "Dial" else 5 + choice
    np.testing.assert_allclose(noted["action"], action, rtol=1e-6)


@pytest.mark.parametrize("environment", CHOICES)
def test_imitation_makes_the_teachers_choices_likely(environment):
    agent = Agent("imitation", environment)
    errors = forward(agent.weights(), SEEN, "policy", "logits") - CHOICES["Dial"]
    losses = errors**2 if environment == "Dial" else -policy(agent.weights(), environment)[0]
    assert agent.run(agent.spec.loss) == pytest.approx(losses.mean(), rel=1e-4)


@pytest.mark.parametrize("is_plain", [False, True])
def test_dqn_learns_from_a_target_network_that_lags(is_plain):
    switches = {"double_q": not is_plain, "dueling": not is_plain}
    agent, rows = Agent("dqn", target_every=3, learning_rate=0.3, **switches), np.arange(40)

    def q(weights, x):
        y = forward(weights, x, "q", "logits")
        return y if is_plain else y[:, :1] + y[:, 1:] - y[:, 1:].mean(axis=1, keepdims=True)

    disagreements = 0
    for step in range(7):
        online = agent.weights()
        target = online if step % 3 == 0 else target  # noqa: F821
        chosen = q(target if is_plain else online, AFTER).argmax(axis=1)
        disagreements += np.sum(chosen != q(target, AFTER).argmax(axis=1))
        wanted = LABELS["return"] + LABELS["discount"] * q(target, AFTER)[rows, chosen]
        expected = special.huber(1.0, q(online, SEEN)[rows, CHOICES["Sign"]] - wanted).mean()
        loss, _ = agent.run([agent.spec.loss, agent.spec.train_op])
        assert loss == pytest.approx(expected, rel=1e-4), step
    assert is_plain or disagreements


def test_dqns_share_of_random_actions_falls_to_its_floor():
    agent = Agent("dqn", learning_rate=0, exploration_fraction=0.04, final_exploration=0.2)
    same = {agent.seen: np.ones((6000, 3))}
    for share in (1, 0.8, 0.6, 0.4, 0.2, 0.2):
        counts = np.bincount(agent.run(agent.spec.predictions["choice"], same))
        expected = [share / 3, share / 3, 1 - 2 * share / 3]
        np.testing.assert_allclose(np.sort(counts) / 6000, expected, atol=0.025)
        agent.run(agent.spec.train_op)


def test_noisy_layers_explore_and_learn_their_noise():
    agent = Agent("dqn", noisy_layers=True, layer_norm=True)
    choices = agent.run(agent.spec.predictions["choice"], {agent.seen: np.ones((200, 3))})
    assert len(set(choices)) > 1
    before = agent.weights()
    agent.run(agent.spec.train_op)
    for name in ("q/dense1/noise/kernel", "logits/noise/bias", "q/norm1/scale"):
        assert (agent.weights()[name] != before[name]).all(), name


def test_observations_are_standardised_by_all_the_batches_so_far():
    agent = Agent("ppo", normalise_observations=True)
    batches = [SEEN * scale + 30 * scale for scale in (1, 2, -3)]
    for batch in batches:
        agent.run(agent.spec.train_op, {agent.seen: batch})
    agent.run(agent.spec.train_op, {agent.seen: SEEN * np.nan})  # which must change nothing
    weights, seen = agent.weights(), np.concatenate(batches)
    np.testing.assert_allclose(weights["observations/mean"], seen.mean(axis=0), atol=1e-4)
    np.testing.assert_allclose(weights["observations/variance"], seen.var(axis=0), rtol=1e-4)
    value = forward(weights, (SEEN - seen.mean(axis=0)) / seen.std(axis=0), "value", "value/output")
    np.testing.assert_allclose(agent.run(agent.spec.predictions["value"]), value[:, 0], atol=1e-4)
