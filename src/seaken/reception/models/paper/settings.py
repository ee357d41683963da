"""The paper's hyperparameters: Table 2's values, and Table 3's search space."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

SEARCH_SPACE: dict[str, list[Any]] = {
    "learning_rate": [1e-2, 1e-3, 1e-4, 1e-5],
    "width": [64, 128, 256, 512],
    "layers": [3, 5, 7],
    "mlp_layers": [2, 4],
    "aperture_deg": [15, 30, 60, 90, 120],
    "block": [None, 3, 4],
    "dropout": [0.0, 0.2, 0.5],
}
"""Table 3, and the dropout rate, which section 4.2.5 searches without giving its values."""

PAPER_RECIPE_SETTINGS = {"jk_stride": 1, "epoch_steps": 2**31}
"""The LSTM runs on every node, and an epoch is as long as the training set."""


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    learning_rate: float = Field(1e-3, gt=0, le=1)
    batch: int = Field(32, ge=1, le=4096)
    layers: int = Field(5, ge=1, le=16)
    mlp_layers: int = Field(2, ge=1, le=16)
    width: int = Field(128, ge=2, le=2048)
    aperture_deg: float = Field(30, gt=0, le=180)
    block: int | None = Field(4, ge=1)
    """The side of Algorithm 2's blocks, in cells. None injects no zeros."""
    dropout: float = Field(0.0, ge=0, lt=1)
    """The rate after each graph layer."""
    jk: Literal["lstm", "mean", "cat"] = "lstm"
    readout: Literal["multi", "mean"] = "multi"
    jk_stride: int = Field(16, ge=1)
    """In training, one Jumping Knowledge LSTM evaluation serves this many consecutive nodes."""
    epochs: int = Field(100, ge=1)
    epoch_steps: int = Field(1000, ge=1)
