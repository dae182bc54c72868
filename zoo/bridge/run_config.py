"""A `RunConfig` that takes its place in a cluster from an argument."""

import json
import os
from collections.abc import Mapping
from typing import Any

from zoo.bridge.estimator import RunConfig


def run_config(
    tf_config: Mapping[str, Any] | None = None, kind: type[RunConfig] = RunConfig, **options: Any
) -> RunConfig:
    """Estimator reads only the environment, where TF_CONFIG would also reach each evaluation."""
    given = os.environ.get("TF_CONFIG")
    os.environ["TF_CONFIG"] = json.dumps(tf_config or {})
    try:
        return kind(**options)
    finally:
        if given is None:
            del os.environ["TF_CONFIG"]
        else:
            os.environ["TF_CONFIG"] = given
