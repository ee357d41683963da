"""The parts of the live audit that `serve` and `listen --audit` share."""
