"""The base of every part of a recipe."""

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Refuses unknown keys, so that a mistyped option never trains with its default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
