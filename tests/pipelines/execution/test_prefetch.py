import threading

import pytest

from seaken.pipelines.execution.prefetch import prefetch_items


def test_next_item_is_prefetched_and_exceptions_keep_their_order():
    second_started = threading.Event()

    def generate_items():
        yield None
        second_started.set()
        yield 2
        raise OSError("third")

    stream = prefetch_items(generate_items())
    assert next(stream) is None
    assert second_started.wait(10)
    assert next(stream) == 2
    with pytest.raises(OSError, match="third"):
        next(stream)
