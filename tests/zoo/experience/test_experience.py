"""Returns and advantages, against Stable-Baselines3 and against episodes played again by hand."""

import numpy as np
import pytest

import tests.environments
from input_fns.sources.environment import Environment
from zoo.experience.demonstrations import DemonstrationHParams, Demonstrations
from zoo.experience.episodes import ParallelEpisodes, Purpose, episode_seed
from zoo.experience.experience import Teachers
from zoo.experience.replay import Replay, ReplayHParams
from zoo.experience.rollouts import RolloutHParams, Rollouts

LIMIT, COPIES = 5, 3


def choice_for(observations):
    return (observations.sum(axis=-1) % 4 == 0).astype(np.int64)


def value_of(observations):
    return np.sin(observations @ np.float32([0.3, 1.0]))


def actor(observations):
    choices = choice_for(observations)
    noted = {"value": value_of(observations), "log_probability": -observations[:, 1]}
    noted["is_greedy"] = observations[:, 1] != 3
    return {"action": choices, "choice": choices, **noted}


def gathered(kind, hparams, rounds, teachers=None):
    environment = Environment("gym:Counter-v0")
    episodes = ParallelEpisodes(environment, COPIES, LIMIT, seed=0)
    experience = kind(hparams, environment.spaces, teachers or Teachers())
    for _ in range(rounds):
        experience.gather(episodes, actor)
    batches = list(experience.batches(np.random.default_rng(0)))
    return {name: np.concatenate([one[name] for one in batches]) for name in batches[0]}


def by_hand(steps):
    """For each copy, a list of (observation, reward, next observation, terminal, cut)."""
    copies = [Environment("gym:Counter-v0").make(LIMIT) for _ in range(COPIES)]
    seeds = (episode_seed(Purpose.TRAINING, 0, number) for number in range(10_000))
    now, played = [copy.reset(seed=next(seeds))[0].copy() for copy in copies], [[] for _ in copies]
    for _ in range(steps):
        for index, copy in enumerate(copies):
            after, reward, terminal, cut, _ = copy.step(int(choice_for(now[index])))
            played[index].append((now[index], reward, after.copy(), terminal, cut and not terminal))
            now[index] = (copy.reset(seed=next(seeds))[0] if terminal or cut else after).copy()
    assert {step[3:] for one in played for step in one} >= {(True, False), (False, True)}
    return played


@pytest.mark.parametrize("n_steps", [1, 3])
def test_replay_gives_n_step_returns_of_what_its_memory_still_has(n_steps):
    sizes = {"environments": COPIES, "round_steps": 7, "memory_size": 30 * COPIES}
    hparams = ReplayHParams(**sizes, n_steps=n_steps, discount=0.9, warmup_environment_steps=6)
    rows, expected = gathered(Replay, hparams, rounds=9), {}
    for steps in by_hand(2 + 9 * 7):
        for time in range(len(steps) - 30, len(steps)):
            total = 0
            for ahead, (_, reward, after, terminal, cut) in enumerate(steps[time:][:n_steps]):
                total += 0.9**ahead * reward
                rest = [0, 0, 0] if terminal else [0.9 ** (ahead + 1), *after]
                if terminal or cut or after[1] == 3:
                    break
            expected[tuple(steps[time][0])] = [total, *rest]
    keys = list(map(tuple, rows["observation"]))
    assert set(keys) == set(expected)
    following = rows["next_observation"] * (rows["discount"] > 0)[:, None]
    found = np.column_stack([rows["return"], rows["discount"], following])
    np.testing.assert_allclose(found, [expected[key] for key in keys], rtol=1e-6)
    np.testing.assert_array_equal(rows["choice"], choice_for(rows["observation"]))


@pytest.mark.parametrize("gae_lambda", [0.8, 1.0])
def test_rollouts_have_the_advantages_and_returns_of_stable_baselines3(gae_lambda):
    buffers = pytest.importorskip("stable_baselines3.common.buffers")
    import torch

    sizes = {"environments": COPIES, "round_steps": 20, "batch_size": 10, "round_epochs": 2}
    hparams = RolloutHParams(**sizes, discount=0.9, gae_lambda=gae_lambda, scale_rewards=False)
    rows, kinds = gathered(Rollouts, hparams, rounds=2), tests.environments.Counter
    spaces = (kinds.observation_space, kinds.action_space)
    buffer, over = buffers.RolloutBuffer(20, *spaces, "cpu", gae_lambda, 0.9, COPIES), np.zeros(3)
    for step in list(zip(*by_hand(40), strict=True))[20:]:
        seen, reward, after, terminal, cut = map(np.array, zip(*step, strict=True))
        reward = reward + 0.9 * cut * value_of(after)  # as its `collect_rollouts` bootstraps
        value = torch.tensor(value_of(seen))
        buffer.add(seen, choice_for(seen), reward, over, value, value)
        over = terminal | cut
    buffer.compute_returns_and_advantage(torch.tensor(value_of(after)), over)

    places = {tuple(one): at for at, one in enumerate(buffer.observations.reshape(-1, 2))}
    order = [places[tuple(one)] for one in rows["observation"]]
    assert sorted(order[:60]) == sorted(order[60:]) == list(range(60))
    assert order[:60] != order[60:]
    advantages = buffer.advantages.ravel()
    standard = (advantages - advantages.mean()) / advantages.std()
    np.testing.assert_allclose(rows["advantage"], standard[order], atol=1e-5)
    np.testing.assert_allclose(rows["return"], buffer.returns.ravel()[order], atol=1e-5)
    np.testing.assert_array_equal(rows["log_probability"], -rows["observation"][:, 1])


def test_rewards_are_scaled_by_the_deviation_of_their_discounted_sums():
    sizes = {"environments": COPIES, "round_steps": 20, "batch_size": 60, "round_epochs": 1}
    rows = gathered(Rollouts, RolloutHParams(**sizes, discount=0.5, gae_lambda=0.0), rounds=2)
    sums, steps = [], {}
    for played in by_hand(40):
        running = 0
        for seen, reward, after, terminal, cut in played:
            sums.append(running + reward)
            running = 0 if terminal or cut else 0.5 * sums[-1]
            steps[tuple(seen)] = reward, 0 if terminal else 0.5 * value_of(after)
    rewards, rests = np.transpose([steps[tuple(one)] for one in rows["observation"]])
    np.testing.assert_allclose(rows["return"], rewards / np.std(sums) + rests, atol=1e-5)


def test_dagger_labels_what_the_learner_meets_and_keeps_the_demonstrations():
    def expert(observations):
        return dict.fromkeys(("action", "choice"), 1 - choice_for(observations))

    given = {"observation": np.float32([[-1, -1]]), "choice": np.array([7])}
    hparams = DemonstrationHParams(environments=COPIES, round_steps=10)
    rows = gathered(Demonstrations, hparams, 3, Teachers(given, expert))
    met = {tuple(step[0]): 1 - choice_for(step[0]) for one in by_hand(30) for step in one}
    assert dict(zip(map(tuple, rows["observation"]), rows["choice"], strict=True)) == {
        (-1, -1): 7,
        **met,
    }


def test_training_validation_and_tests_never_share_an_episode():
    seeds = [
        {episode_seed(purpose, seed, n) for seed in (0, 1, 2**31 - 1) for n in range(2000)}
        for purpose in Purpose
    ]
    assert len(set.union(*seeds)) == 3 * 3 * 2000
    assert max(map(max, seeds)) < 2**31
