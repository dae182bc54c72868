"""Small environments whose best policies are known. It is also a `--user_module`."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Sign(gym.Env):
    """Ten steps, in each of which a sign shows which of three doors pays 1. They count from 5."""

    observation_space = spaces.Box(-np.inf, np.inf, (3,))
    action_space = spaces.Discrete(3, start=5)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.next_sign(), {}

    def next_sign(self):
        self.door = int(self.np_random.integers(3))
        return self.shown()

    def shown(self):
        """Far from 0 and tiny, so that it cannot be learnt without normalising."""
        return (50 + 0.01 * np.eye(3)[self.door]).astype(np.float32)

    def reward(self, action):
        return float(action == 5 + self.door)

    def step(self, action):
        assert action in self.action_space, action
        reward, self.steps = self.reward(action), self.steps + 1
        return self.next_sign(), reward, self.steps == 10, False, {}


class Numbered(Sign):
    observation_space = spaces.Tuple([spaces.Discrete(2), spaces.Discrete(3, start=-1)])

    def shown(self):
        return self.steps % 2, self.door - 1


class Painted(Sign):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 5}  # noqa: RUF012
    observation_space = spaces.Box(0, 255, (2, 9, 9), np.uint8)

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def shown(self):
        image = np.zeros((2, 9, 9), np.uint8)
        image[1, :, 3 * self.door : 3 * self.door + 3] = 255
        return image

    def render(self):
        return np.stack([self.shown()[1], *[np.full((9, 9), 20 * self.steps)] * 2], axis=-1)


class Dial(Sign):
    """The doors are the settings 2, 4 and 6 of a dial."""

    action_space = spaces.Box(1, 7, (1,))

    def reward(self, action):
        return 1 - abs(float(action[0]) - 2 * (self.door + 1)) / 2


class Counter(gym.Env):
    """It shows the seed and the step, and pays at random. The action 1 may end it."""

    observation_space = spaces.Box(0, np.inf, (2,))
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = np.array([seed, 0], np.float32)
        return self.state, {}

    def step(self, action):
        self.state[1] += 1  # in place, as some environments do
        ends = action == 1 and self.np_random.random() < 0.3
        return self.state, self.np_random.normal(), ends, False, {}


class Endless(gym.Env):
    """Always the same, and always pays 1."""

    observation_space = action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, 1.0, False, False, {}


class Unseeded(Sign):
    def shown(self):
        return np.random.default_rng().random(3, np.float32)


class Named(Sign):
    observation_space = spaces.Dict({"door": spaces.Discrete(3)})


class Switches(Sign):
    action_space = spaces.MultiBinary(3)


class Old(Sign):
    def step(self, action):
        return self.shown(), 0.0, False


class Broken(Sign):
    def reward(self, action):
        return np.nan if self.steps == 3 else 0.0


for kind in (
    Sign,
    Numbered,
    Painted,
    Dial,
    Counter,
    Endless,
    Unseeded,
    Named,
    Switches,
    Old,
    Broken,
):
    if (name := f"{kind.__name__}-v0") not in gym.registry:
        gym.register(name, kind)
