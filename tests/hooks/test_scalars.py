import itertools

import numpy as np
import pytest

from hooks.scalars import ScalarWindow

NAMES = ["loss/total", "closes_step", "norm_before_clipping", "clipped"]


@pytest.mark.parametrize("cuts", [(0, 60), (0, 1, 2, 31, 59, 60), tuple(range(61))])
def test_a_summary_matches_numpy_however_its_runs_were_handed_over(cuts):
    loss, norm = np.random.default_rng(0).random((2, 60))
    loss[7] = np.nan
    closes = np.arange(60) % 3 == 2
    runs = np.stack([loss, closes, norm, norm > 0.5], 1).tolist()
    window = ScalarWindow(NAMES, {"asked": lambda: 2**24 + 1, "unknown": lambda: np.nan}, None)
    assert sum(window.add(runs[a:b]) for a, b in itertools.pairwise(cuts)) == 20
    finite = np.delete(loss, 7)
    assert window.close() == pytest.approx(
        {
            "loss/total": loss[-3:].mean(),
            "loss/total_smoothed": np.average(finite, weights=0.95 ** np.arange(59)[::-1]),
            "window/steps": 20,
            "window/median_loss": np.median(finite),
            "gradient_norm/before_clipping": norm[-1],
            "window/median_norm_before_clipping": np.median(norm[closes]),
            "window/largest_norm": norm[closes].max(),
            "steps/clipped_share": np.mean(norm[closes] > 0.5),
            "asked": 2**24 + 1,
        },
        rel=1e-12,
    )
