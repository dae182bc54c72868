import pytest

from input_fns.store import shuffling


@pytest.fixture
def small_shards(monkeypatch, tmp_path):
    """Makes a few hundred rows behave as a file larger than memory does."""
    monkeypatch.setenv("ZOO_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(shuffling, "SHARD_BYTES", 1000)
    monkeypatch.setattr(shuffling, "_MOST_BUCKETS", 4)
