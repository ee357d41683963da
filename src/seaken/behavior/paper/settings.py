"""The hyperparameters of the paper's networks."""

from typing import Any, Literal

from pydantic import BaseModel, Field


class Settings(BaseModel, extra="forbid", frozen=True):
    """Defaults from Section 4.2, except `batch_size` and `heads`, which the paper omits."""

    hidden: int = Field(default=64, ge=8, le=1024, multiple_of=8)
    layers: int = Field(default=2, ge=1, le=16)
    heads: Literal[1, 2, 4, 8] = 4
    dropout: float = Field(default=0.6, ge=0, lt=1)
    learning_rate: float = Field(default=0.01, gt=0, le=1)
    weight_decay: float = Field(default=1e-4, ge=0, le=1)
    batch_size: int = Field(default=64, ge=1)
    one_step_weight: float = Field(default=1.0, ge=0, le=100)
    two_step_weight: float = Field(default=1.0, ge=0, le=100)
    """AMO-GCN's edge weights at distances 1 and 2, relative to a self-loop weight of 1."""


RECIPE_SETTINGS: dict[str, dict[str, Any]] = {
    "paper": {},
    "default": {"dropout": 0.0, "weight_decay": 0.05},
}
