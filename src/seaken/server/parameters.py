"""Validation of request parameters."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request

MAX_FINDINGS = 5000


def _check_time(timestamp: datetime) -> datetime:
    if not 1971 <= timestamp.year <= 2200:
        raise ValueError("the year should be from 1971 to 2200")
    return timestamp.astimezone(UTC) if timestamp.tzinfo else timestamp.replace(tzinfo=UTC)


type Time = Annotated[datetime, AfterValidator(_check_time)]
type Mmsi = Annotated[int, Field(gt=-(2**53), lt=2**53)]
type State = Literal["open", "acknowledged", "dismissed"]
type CommaSeparated[T] = Annotated[
    list[T], BeforeValidator(lambda text: text.split(",")), Field(max_length=50)
]


class _Parameters(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class TimeQuery(_Parameters):
    time: Time | None = None


class VesselQuery(TimeQuery):
    mmsi: Mmsi
    hours: float = Field(default=6, gt=0, le=72)


class StationQuery(TimeQuery):
    station: str


class FindingQuery(_Parameters):
    kinds: CommaSeparated[str] = Field(default=[], alias="kind")
    states: CommaSeparated[State] = Field(default=[], alias="state")
    mmsi: Mmsi | None = None
    min_score: float | None = None
    start: Time | None = None
    end: Time | None = None
    order: Literal["time", "score"] = "time"
    limit: int = Field(default=1000, ge=1, le=MAX_FINDINGS)
    offset: int = Field(default=0, ge=0, lt=2**31)


class StateChange(_Parameters):
    state: State


def parse_query[T: BaseModel](request: Request, model: type[T]) -> T:
    return _run_validator(
        lambda: model.model_validate({**request.query_params, **request.path_params})
    )


async def parse_body[T: BaseModel](request: Request, model: type[T]) -> T:
    """Requiring JSON's media type excludes the forms of other sites."""
    if request.headers.get("content-type", "").partition(";")[0].strip() != "application/json":
        raise HTTPException(415, "send Content-Type: application/json")
    body = await request.body()
    return _run_validator(lambda: model.model_validate_json(body))


def _run_validator[T](parse: Callable[[], T]) -> T:
    try:
        return parse()
    except ValidationError as error:
        detail = error.errors()[0]
        raise HTTPException(400, f"{(*detail['loc'], 'body')[0]}: {detail['msg']}") from None
