"""Row counts of a run: every input row is kept, or rejected or filtered with a reason."""

from collections import Counter
from dataclasses import dataclass, field

SHIP_REPORTS = "ship reports"
STATIC_DATA = "vessel details"
NOT_SHIPS = "base stations, buoys and aircraft"


@dataclass
class Counts:
    """Row or line counts. `read` is counted independently and equals the sum of the others."""

    read: int = 0
    kept: Counter[str] = field(default_factory=Counter)
    rejected: Counter[str] = field(default_factory=Counter)
    filtered: Counter[str] = field(default_factory=Counter)
    """Valid rows that the user's filters exclude."""

    def add(self, other: Counts) -> None:
        self.read += other.read
        self.kept += other.kept
        self.rejected += other.rejected
        self.filtered += other.filtered

    def set_aside(self, reason: str, rows: int, kind: str = SHIP_REPORTS) -> None:
        """Move `rows` rows from `kept[kind]` to `rejected[reason]`."""
        self.kept -= Counter({kind: rows})
        self.rejected += Counter({reason: rows})

    def filter_out(self, reason: str, row_count: int, kind: str = SHIP_REPORTS) -> None:
        """Move `row_count` rows from `kept[kind]` to `filtered[reason]`."""
        self.kept -= Counter({kind: row_count})
        self.filtered += Counter({reason: row_count})

    def reclassify(self, row_count: int, old_kind: str, new_kind: str) -> None:
        """Move `row_count` rows from `kept[old_kind]` to `kept[new_kind]`."""
        self.kept -= Counter({old_kind: row_count})
        self.kept += Counter({new_kind: row_count})

    def __str__(self) -> str:
        lines = [
            f"read {self.read:,}, kept {self.kept.total():,}, rejected {self.rejected.total():,}"
        ]
        if self.filtered.total():
            lines[0] += f", filtered {self.filtered.total():,}"
        counters = {"kept": self.kept, "rejected": self.rejected, "filtered": self.filtered}
        for verb, counter in counters.items():
            lines += [f"  {verb}: {key}: {rows:,}" for key, rows in counter.most_common() if rows]
        return "\n".join(lines)
