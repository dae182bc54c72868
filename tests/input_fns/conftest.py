import pytest

from input_fns import scatter


@pytest.fixture
def small_shards(monkeypatch, tmp_path):
    """Makes a few hundred rows behave as a file larger than memory does."""
    monkeypatch.setenv("ZOO_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(scatter, "SHARD_BYTES", 1000)
    monkeypatch.setattr(scatter, "_MOST_PILES", 4)
