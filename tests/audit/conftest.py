import polars as pl
import pytest

from seaken.ais.schema import REPORTS, VESSELS, conform_to_schema
from seaken.pipelines.audit.batch import AuditSetup
from seaken.tracks.clean import clean_tracks
from tests.audit.scenes import STATION


@pytest.fixture(scope="session")
def coverage():
    return AuditSetup.open(STATION).predict_coverage()


@pytest.fixture
def audit(coverage):
    """A function that returns the findings for the given reports."""

    def compute_findings(*ships, station=None, zones=None, ship_types=None):
        setup = AuditSetup.open(station, zones=zones)
        reports = pl.concat(ships).with_columns(
            repeated=False, own_ship=False, station=pl.lit(STATION.id)
        )
        types = pl.DataFrame(list((ship_types or {}).items()), ["mmsi", "ship_type"], orient="row")
        vessels = conform_to_schema(types, VESSELS)
        tracks = setup.classify_tracks(clean_tracks(conform_to_schema(reports, REPORTS)), vessels)
        return setup.build_audit([tracks], vessels).compute_findings(station and coverage)

    return compute_findings
