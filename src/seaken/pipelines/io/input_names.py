"""The names of inputs, as recorded in pages and model files."""

import os
from pathlib import PurePath

from seaken.pipelines.io.ais_options import AisInput
from seaken.pipelines.io.ais_reader import list_sources


def format_input_names(ais: AisInput, max_count: int | None = None) -> str:
    """Join the base names of the inputs. Directories are omitted, as outputs may be published."""
    names = [
        PurePath(source).name or "." if isinstance(source, str | os.PathLike) else "a frame"
        for source in list_sources(ais)
    ]
    return ", ".join(names[:max_count]) + ", ..." * (len(names[:max_count]) < len(names))
