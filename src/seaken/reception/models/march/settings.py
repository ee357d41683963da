"""The hyperparameters of `march`."""

from pydantic import BaseModel, Field


class Settings(BaseModel, extra="forbid", frozen=True):
    width: int = Field(default=24, ge=4, le=256)
    members: int = Field(default=3, ge=1, le=16)
    ring_growth: float = Field(default=0.14, ge=0, le=1)
    """Ring spacing as a fraction of range, at long range, where only ducts matter."""
    epochs: int = Field(default=5, ge=1)
    batch: int = Field(default=8, ge=1, le=256)
    """In hours."""
    learning_rate: float = Field(default=8e-3, gt=0, le=1)
    weight_decay: float = Field(default=0.2, ge=0, le=10)
    noise: float = Field(default=2.0, ge=0, le=3)
    """Standard deviation of the hourly shift added to each scaled indirect input in training."""
    local_noise: float = Field(default=0.12, ge=0, le=3)
    """The same for the refraction and terrain inputs."""
    recent: bool = True
    """Whether to train a second ensemble, which also has inputs from the station's recent log."""
    recent_dropout: float = Field(default=0.15, ge=0, le=1)
    """The fraction of its training hours in which some or all of the recent log is hidden."""
