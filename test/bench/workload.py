"""The rows and queries of test/workload."""

from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

WORKLOAD = Path(__file__).parent.parent / "workload"


@dataclass(frozen=True)
class Query:
    set: str
    name: str
    sql: str
    peer_sql: str

    def difference(self, answers: dict[str, list[str]]) -> str | None:
        """Takes the rows by the name of the system that gave them."""
        if "ORDER BY" not in self.sql:
            answers = {system: sorted(rows) for system, rows in answers.items()}
        (first, expected), *others = answers.items()
        for system, rows in others:
            for ours, theirs in zip_longest(expected, rows, fillvalue="no more rows"):
                if ours != theirs:
                    return f"{self.name}: {first} has `{ours}` where {system} has `{theirs}`"
        return None


def read_queries(path: Path) -> list[Query]:
    rows = (line.split("\t") for line in path.read_text().splitlines()[1:])
    # The last field is the peers' spelling, or the query itself where there is no other.
    return [Query(fields[0], fields[1], fields[2], fields[-1]) for fields in rows]


def workload_query(name: str) -> Query:
    return next(query for query in read_queries(WORKLOAD / "queries.tsv") if query.name == name)


def insert_rows(first: int, last: int) -> str:
    return f"INSERT INTO t SELECT * FROM workload_rows({first}, {last})"


def replace_rows(count: int) -> str:
    return f"TRUNCATE t; {insert_rows(1, count)}; VACUUM ANALYZE t"
