"""Steps of the environment a second, against Stable-Baselines3 with the same hparams.

python -m benchmarks.agent_speed [--rounds 3] [--tasks NAME ...]

The hparams are those of RL Baselines3 Zoo, less what only one side has. Each run is a process of
its own, timed from its first step to its last. Ours has its hooks; neither side evaluates or saves.
The peer runs with one thread and with two, and its faster time counts.
"""

import argparse
import dataclasses
import statistics
import subprocess
import sys
import tempfile
import time
from typing import Any


@dataclasses.dataclass(frozen=True)
class Task:
    model: str
    environment: str
    steps: int
    hparams: dict[str, Any]


_DQN = {
    "hidden": [256, 256],
    "environments": 1,
    "lr_decay": "constant",
    "n_steps": 1,
    **dict.fromkeys(("double_q", "dueling", "layer_norm", "normalise_observations"), False),
    "discount": 0.99,
    "clip_threshold": 10.0,
}
_PPO = {
    "hidden": [64, 64],
    "activation": "tanh",
    "learning_rate": 1e-3,
    "lr_decay": "constant",
    **dict.fromkeys(("scale_rewards", "normalise_observations", "layer_norm"), False),
    "entropy_weight": 0.0,
    "clip_threshold": 0.5,
}
TASKS = {
    "dqn_cartpole": Task("dqn", "CartPole-v1", 20_000, _DQN | {
        "learning_rate": 2.3e-3, "batch_size": 64, "memory_size": 100_000, "round_steps": 256,
        "round_updates": 128, "warmup_environment_steps": 1000, "target_every": 128,
        "exploration_fraction": 0.16, "final_exploration": 0.04}),
    "dqn_acrobot": Task("dqn", "Acrobot-v1", 10_000, _DQN | {
        "learning_rate": 6.3e-4, "batch_size": 128, "memory_size": 50_000, "round_steps": 4,
        "round_updates": 4, "warmup_environment_steps": 0, "target_every": 250,
        "exploration_fraction": 0.12, "final_exploration": 0.1}),
    "ppo_cartpole": Task("ppo", "CartPole-v1", 51_200, _PPO | {
        "environments": 8, "round_steps": 32, "batch_size": 256, "round_epochs": 20,
        "discount": 0.98, "gae_lambda": 0.8}),
    "ppo_pendulum": Task("ppo", "Pendulum-v1", 49_152, _PPO | {
        "environments": 4, "round_steps": 1024, "batch_size": 64, "round_epochs": 10,
        "discount": 0.9, "gae_lambda": 0.95}),
}  # fmt: skip


def ours(task: Task) -> float:
    from zoo.base import runtime
    from zoo.run import cpu_settings

    cpu_settings.before_import(task.model)
    runtime.import_tensorflow()
    from zoo import models
    from zoo.hparams import parsing
    from zoo.run import optimisation
    from zoo.run.cached_feed import open_training_data
    from zoo.run.preparation import set_up
    from zoo.run.request import TrainRequest
    from zoo.run.step_hook import StepHook
    from zoo.storage.folder import RunFolder

    class Stopwatch(StepHook):
        def after_create_session(self, session: Any, coord: Any) -> None:
            self.began = time.perf_counter()

        def after_step(self, session: Any, step: int, skipped: bool) -> None:
            self.step, self.has_stopped = step, step >= prepared.plan.train_steps
            self.seconds = time.perf_counter() - self.began

    request = TrainRequest(
        model=task.model,
        hparams=parsing.build(models.get(task.model).hparams, task.hparams),
        given_hparams=frozenset(task.hparams),
        data=f"gym:{task.environment}",
        environment_steps=task.steps,
    )
    with tempfile.TemporaryDirectory() as folder:
        prepared = set_up(request, open_training_data(request), RunFolder(folder))
        monitors, watch = optimisation.default_monitors(request, prepared), Stopwatch()
        optimisation.run_steps(prepared, 0, [*monitors.hooks, watch])
    return watch.seconds


def theirs(task: Task, threads: int) -> float:
    import stable_baselines3 as sb3
    import torch
    from stable_baselines3.common.env_util import make_vec_env

    torch.set_num_threads(threads)
    given = task.hparams
    names = {"learning_rate": "learning_rate", "batch_size": "batch_size", "gamma": "discount"}
    names |= {"max_grad_norm": "clip_threshold"}
    more: dict[str, Any] = {"policy_kwargs": {"net_arch": given["hidden"]}, "seed": 0}
    if task.model == "ppo":
        names |= {"n_steps": "round_steps", "n_epochs": "round_epochs", "gae_lambda": "gae_lambda"}
    else:
        names |= {"buffer_size": "memory_size", "learning_starts": "warmup_environment_steps"}
        names |= {"train_freq": "round_steps", "gradient_steps": "round_updates"}
        names |= {"exploration_fraction": "exploration_fraction"}
        names |= {"exploration_final_eps": "final_exploration"}
        every = given["target_every"] * given["round_steps"] // given["round_updates"]
        more["target_update_interval"] = every  # which it counts in steps of the environment
    environments = make_vec_env(task.environment, given["environments"])
    options = {name: given[hparam] for name, hparam in names.items()} | more
    agent = getattr(sb3, task.model.upper())("MlpPolicy", environments, device="cpu", **options)
    began = time.perf_counter()
    agent.learn(task.steps)
    return time.perf_counter() - began


def _seconds(name: str, threads: int) -> float:
    command = [sys.executable, "-m", __spec__.name, f"--tasks={name}", f"--one={threads}"]
    return float(subprocess.run(command, capture_output=True, check=True).stdout.split()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--one", type=int, help="times one run: the peer's threads, or 0 for ours")
    arguments = parser.parse_args()
    if arguments.one is not None:
        task = TASKS[arguments.tasks[0]]
        print(theirs(task, arguments.one) if arguments.one else ours(task))
        return
    print("| agent | environment | zoo | Stable-Baselines3 | ratio |\n|---|---|--:|--:|--:|")
    for name in arguments.tasks:
        task = TASKS[name]
        rounds = [[_seconds(name, side) for side in range(3)] for _ in range(arguments.rounds)]
        own, *peers = (task.steps / statistics.median(side) for side in zip(*rounds, strict=True))
        speeds = f"{own:,.0f} | {max(peers):,.0f} | {own / max(peers):.2f}"
        print(f"| `{task.model}` | {task.environment} | {speeds} |", flush=True)


if __name__ == "__main__":
    main()
