"""Findings with stable IDs. Each audit's results are merged into those of the earlier audits."""

import hashlib
import sqlite3
import time
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from seaken.geo.geodesy import compute_distance_km
from seaken.pipelines.live.database import Database
from seaken.pipelines.live.events import Event

type Finding = dict[str, Any]
"""The columns of `FINDINGS`. A stored finding also has `id`, `state` and `updated`."""

STATES = ("open", "acknowledged", "dismissed")
SAME_EVENT_KM = 300.0
"""Findings without an MMSI, such as interference, are separate events beyond this distance."""
TIME_TOLERANCE_S = 900.0

_COLUMNS = ("kind", "mmsi", "name", "start", "end", "lat", "lon", "score", "reason")
_TIMES = ("start", "end", "updated")
_ORDERS = {"time": "end DESC, id", "score": "score DESC, end DESC, id"}


class FindingStore:
    """Calls `on_change` with each new or updated finding, in the same transaction."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.on_change: Callable[[Finding], None] = lambda _: None

    def merge_findings(
        self,
        findings: Iterable[Finding],
        now: datetime | None = None,
        new_after: datetime | None = None,
    ) -> list[Event]:
        """Update the stored finding that each one overlaps in time, or else add it.

        Args:
            findings: One audit's results. An optional `subject` key names a feed or a station.
            now: The audit's time. Stored findings that end later are not updated.
            new_after: Findings that end earlier update stored ones, but are not added.

        Returns:
            A `finding` event for each added finding, and a `finding_update` for each changed one.
        """
        events = []
        with self.database.begin_transaction():
            for values, stored in self._match_findings(list(map(_to_values, findings))):
                if stored is None:
                    if new_after is None or values["end"] >= new_after.timestamp():
                        events.append({"event": "finding", **self._insert_finding(values)})
                elif (now is None or stored["end"] <= now.timestamp()) and (
                    updated := self._update_finding(stored, values)
                ):
                    events.append({"event": "finding_update", **updated})
        return events

    def set_state(self, finding_id: str, state: str) -> Finding | None:
        """Set one of `STATES`. Return the finding, or None if `finding_id` is unknown."""
        statement = "UPDATE findings SET state = ?, updated = ? WHERE id = ? RETURNING *"
        rows = self.database.execute(statement, state, time.time(), finding_id)
        return _to_finding(rows[0]) if rows else None

    def get_finding(self, finding_id: str) -> Finding | None:
        rows = self.database.execute("SELECT * FROM findings WHERE id = ?", finding_id)
        return _to_finding(rows[0]) if rows else None

    def get_latest(self, kind: str, subject: str) -> Finding | None:
        statement = (
            "SELECT * FROM findings WHERE kind = ? AND subject = ? ORDER BY end DESC LIMIT 1"
        )
        rows = self.database.execute(statement, kind, subject)
        return _to_finding(rows[0]) if rows else None

    def list_findings(
        self,
        *,
        kinds: Sequence[str] = (),
        states: Sequence[str] = (),
        mmsi: int | None = None,
        min_score: float | None = None,
        start: datetime | None = None,
        end: datetime | None = None,
        order: str = "time",
        limit: int = -1,
        offset: int = 0,
    ) -> list[Finding]:
        """Return the findings that overlap [`start`, `end`], by descending `time` or `score`."""
        conditions: dict[str, Sequence[object]] = {
            f"kind IN ({', '.join('?' * len(kinds))})": kinds,
            f"state IN ({', '.join('?' * len(states))})": states,
            "mmsi = ?": () if mmsi is None else [mmsi],
            "score >= ?": () if min_score is None else [min_score],
            "end >= ?": [start.timestamp()] if start else (),
            "start <= ?": [end.timestamp()] if end else (),
        }
        where = " AND ".join(condition for condition, values in conditions.items() if values)
        statement = f"SELECT * FROM findings WHERE {where or 1} ORDER BY {_ORDERS[order]}"
        parameters = [value for values in conditions.values() for value in values]
        rows = self.database.execute(f"{statement} LIMIT ? OFFSET ?", *parameters, limit, offset)
        return list(map(_to_finding, rows))

    def count_findings(self) -> list[tuple[str, str, int]]:
        """Return the number of findings of each kind and state."""
        statement = "SELECT kind, state, count(*) FROM findings GROUP BY kind, state"
        return list(map(tuple, self.database.execute(statement)))

    def _match_findings(self, findings: list[Finding]) -> list[tuple[Finding, sqlite3.Row | None]]:
        """Pair findings with stored rows one to one, the nearest start times first.

        A finding that overlaps only rows paired with others is a fragment of one, and is dropped,
        unless it merely touches them, as two reporting gaps around one report do.
        """
        candidates = [
            (abs(row["start"] - values["start"]), _compute_offset_km(row, values), index, row)
            for index, values in enumerate(findings)
            for row in self.database.execute(
                "SELECT * FROM findings WHERE kind = ? AND subject = ? AND end >= ? AND start <= ?",
                *(values[key] for key in ("kind", "subject", "start", "end")),
            )
            if values["subject"] or _compute_offset_km(row, values) < SAME_EVENT_KM
        ]
        matches: dict[int, sqlite3.Row] = {}
        matched_ids, fragments = set(), set()
        for *_, index, row in sorted(candidates, key=lambda candidate: candidate[:3]):
            if index not in matches and row["id"] not in matched_ids:
                matches[index] = row
                matched_ids.add(row["id"])
            elif min(row["end"], findings[index]["end"]) > findings[index]["start"] > row["start"]:
                fragments.add(index)
        return [
            (values, matches.get(index))
            for index, values in enumerate(findings)
            if index in matches or index not in fragments
        ]

    def _insert_finding(self, values: Finding) -> Finding:
        key = f"{values['kind']} {values['subject']} {values['start']:.0f}"
        while self.get_finding(finding_id := hashlib.sha256(key.encode()).hexdigest()[:16]):
            key += "+"
        values = {**values, "id": finding_id, "updated": time.time()}
        statement = (
            f"INSERT INTO findings ({', '.join(values)}) "
            f"VALUES ({', '.join('?' * len(values))}) RETURNING *"
        )
        return self._write_finding(statement, *values.values())

    def _update_finding(self, stored: sqlite3.Row, values: Finding) -> Finding | None:
        """Write the changed values. Return the finding, or None if nothing has changed."""
        if values["start"] > stored["start"] + TIME_TOLERANCE_S:
            # The audit's window has lost the start, so its score and reason cover only a part.
            values = {"end": max(values["end"], stored["end"]), "name": values["name"]}
        changes = {k: v for k, v in values.items() if v is not None and v != stored[k]}
        if not changes:
            return None
        assignments = ", ".join(f"{column} = ?" for column in (*changes, "updated"))
        statement = f"UPDATE findings SET {assignments} WHERE id = ? RETURNING *"
        return self._write_finding(statement, *changes.values(), time.time(), stored["id"])

    def _write_finding(self, statement: str, *parameters: object) -> Finding:
        finding = _to_finding(self.database.execute(statement, *parameters)[0])
        self.on_change(finding)
        return finding


def _to_values(finding: Finding) -> Finding:
    """Return the column values. `subject` identifies what the finding is about."""
    values = {column: finding.get(column) for column in _COLUMNS}
    subject = finding.get("subject") or finding.get("mmsi")
    if subject is None and finding["kind"] == "station_outage":
        subject = f"{finding['lat']},{finding['lon']}"
    times = {column: finding[column].timestamp() for column in ("start", "end")}
    return values | times | {"subject": "" if subject is None else str(subject)}


def _to_finding(row: sqlite3.Row) -> Finding:
    finding = {column: row[column] for column in ("id", *_COLUMNS, "state", "updated")}
    return finding | {column: datetime.fromtimestamp(row[column], UTC) for column in _TIMES}


def _compute_offset_km(row: sqlite3.Row, values: Finding) -> float:
    coordinates = row["lat"], row["lon"], values["lat"], values["lon"]
    return 0.0 if None in coordinates else float(compute_distance_km(*coordinates))
