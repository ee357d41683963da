import pytest

from seaken.learning.dependencies import SUPPORTS_GEOMETRIC

GEOMETRIC_REASON = "PyTorch Geometric needs Python 3.14"
requires_geometric = pytest.mark.skipif(not SUPPORTS_GEOMETRIC, reason=GEOMETRIC_REASON)


def skip_module_without_geometric():
    if not SUPPORTS_GEOMETRIC:
        pytest.skip(GEOMETRIC_REASON, allow_module_level=True)
