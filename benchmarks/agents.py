"""Each agent's mean return over 100 test episodes, as the median of some seeds.

python -m benchmarks.agents [--seeds 3] [--tasks NAME ...]
"""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

from benchmarks.quality import zoo
from benchmarks.search import timed

# The model, the environment and its steps.
TASKS = {
    "dqn_cartpole": ("dqn", "CartPole-v1", 50_000),
    "dqn_acrobot": ("dqn", "Acrobot-v1", 100_000),
    "ppo_cartpole": ("ppo", "CartPole-v1", 100_000),
    "ppo_pendulum": ("ppo", "Pendulum-v1", 100_000),
    "reinforce_cartpole": ("reinforce", "CartPole-v1", 500_000),
    "dagger_cartpole": ("imitation", "CartPole-v1", 10_000),
    "dqn_cliff": ("dqn", "CliffWalking-v1", 100_000),
    "ppo_blackjack": ("ppo", "Blackjack-v1", 100_000),
    "ppo_mountain_car": ("ppo", "MountainCarContinuous-v0", 100_000),
}
EXPERTS = {"dagger_cartpole": "ppo_cartpole"}


def train(task: str, seed: int, scratch: Path) -> float:
    """Returns the seconds that it took."""
    model, environment, steps = TASKS[task]
    flags = [f"--model={model}", f"--data=gym:{environment}", f"--environment_steps={steps}"]
    if expert := EXPERTS.get(task):
        if not (scratch / f"{expert}{seed}").exists():
            train(expert, seed, scratch)
        flags.append(f"--expert={scratch / f'{expert}{seed}'}")
    return timed("train", [*flags, f"--seed={seed}"], scratch / f"{task}{seed}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    arguments = parser.parse_args()
    print("| agent | environment | its steps | median | each seed | slowest |")
    print("|---|---|--:|--:|---|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        for task in arguments.tasks:
            returns, seconds = [], []
            for seed in range(arguments.seeds):
                seconds.append(train(task, seed, Path(scratch)))
                flags = ["--json", "--episodes=100", f"--model_dir={scratch}/{task}{seed}"]
                printed = zoo("evaluate", flags, Path(scratch, "cache"))
                returns.append(json.loads(printed)["mean_return"])
            model, environment, steps = TASKS[task]
            each = ", ".join(f"{one:.4g}" for one in returns)
            scores = f"{statistics.median(returns):.4g} | {each} | {max(seconds):.0f} s"
            print(f"| `{model}` | {environment} | {steps:,} | {scores} |", flush=True)


if __name__ == "__main__":
    main()
