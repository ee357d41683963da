"""Programs that train the shipped models. Run each with `python -m`."""
