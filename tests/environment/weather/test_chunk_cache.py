import numpy as np

from seaken.environment.weather import chunk_cache


def test_chunk_is_loaded_once_until_evicted(monkeypatch):
    values, loaded = np.arange(600_000, dtype=np.float32).reshape(6, -1), []
    monkeypatch.setattr(chunk_cache, "_MAX_BYTES", 2 * values.nbytes)
    cache = chunk_cache.ChunkCache()
    for key in "aabacab":
        rows = cache.get_rows(key, lambda key=key: loaded.append(key) or values, np.array([4, 2]))
        np.testing.assert_array_equal(rows, values[[4, 2]])
    cache.clear()
    assert "".join(loaded) == "abcb"
