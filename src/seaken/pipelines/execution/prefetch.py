"""Computing an iterator's next item while the current one is in use."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice


def prefetch_items[Item](items: Iterable[Item]) -> Iterator[Item]:
    """Yield the same items and exceptions in order, each computed ahead on a second thread."""
    source = iter(items)
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(list, islice(source, 1))
        while result := future.result():
            future = executor.submit(list, islice(source, 1))
            yield result.pop()
