"""The tables and queries of test/workload."""

import math
import re
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

WORKLOAD = Path(__file__).parent.parent / "workload"
# Wide enough for a sum of 100 million floats in any order, and too narrow for such a sum that lacks a typical row.
FRACTION_TOLERANCE = 1e-10


@dataclass(frozen=True)
class Table:
    """A large table. Its script creates it, the function that gives its rows, and the small tables that it joins."""

    name: str
    script: str
    rows_call: str
    heap_bytes_per_row: int
    small_tables: tuple[str, ...] = ()
    share_of_rows: float = 1

    def size(self, rows: int) -> int:
        """Its rows in a run that asks for that many."""
        return math.ceil(rows * self.share_of_rows)

    def select_rows(self, numbers: range, total: int) -> str:
        """Rows are numbered from 0 here, and from 1 in SQL."""
        return "SELECT * FROM " + self.rows_call.format(first=numbers.start + 1, last=numbers.stop, total=total)

    def insert_rows(self, numbers: range) -> str:
        return f"INSERT INTO {self.name} {self.select_rows(numbers, numbers.stop)}"

    def replace_rows(self, count: int) -> str:
        names = ", ".join([self.name, *self.small_tables])
        return f"TRUNCATE {self.name}; {self.insert_rows(range(self.size(count)))}; VACUUM ANALYZE {names}"


INTEGERS = Table("t", "rows.sql", "workload_rows({first}, {last})", 61)
EVENTS = Table("events", "events.sql", "event_rows({first}, {last}, {total})", 150, ("products",))
USERS = Table("users", "users.sql", "user_rows({first}, {last})", 60, share_of_rows=1 / 20)
TABLES = [INTEGERS, EVENTS, USERS]


def same_value(ours: str, theirs: str) -> bool:
    """Integers and text must be the same. Other numbers are printed and rounded differently: 2.50 and 2.5."""
    if ours == theirs:
        return True
    if re.fullmatch(r"-?\d+", ours) and re.fullmatch(r"-?\d+", theirs):
        return False
    try:
        return math.isclose(float(ours), float(theirs), rel_tol=FRACTION_TOLERANCE)
    except ValueError:
        return False


def first_difference(ours: list[str], theirs: list[str]) -> tuple[str, str] | None:
    """
    The first two rows that differ.

    >>> first_difference(["AA|2.50|141|0.33333333333333333333"], ["AA|2.5|141.0|0.3333333333333333"])
    >>> first_difference(["1", "100000000000"], ["1", "100000000001"])
    ('100000000000', '100000000001')
    >>> first_difference(["11000000000.00"], ["11000000010.00"])
    ('11000000000.00', '11000000010.00')
    >>> first_difference(["tv|0"], ["tv|"])
    ('tv|0', 'tv|')
    >>> first_difference(["tv|0"], ["tv"])
    ('tv|0', 'tv')
    >>> first_difference([], [""])
    ('no more rows', '')
    """
    for our_row, their_row in zip_longest(ours, theirs, fillvalue="no more rows"):
        values = zip_longest(our_row.split("|"), their_row.split("|"), fillvalue="no more values")
        if our_row != their_row and not all(same_value(*pair) for pair in values):
            return our_row, their_row
    return None


@dataclass(frozen=True)
class Query:
    set: str
    name: str
    sql: str
    peer_sql: str

    @property
    def words(self) -> list[str]:
        return re.findall(r"\w+", self.sql)

    @property
    def tables(self) -> list[Table]:
        return [table for table in TABLES if table.name in self.words]

    @property
    def table(self) -> Table:
        """The one whose rows it counts."""
        return self.tables[0]

    def difference(self, answers: dict[str, list[str]]) -> str | None:
        """Takes the rows by the name of the system that gave them."""
        if "ORDER BY" not in self.sql:
            answers = {system: sorted(rows) for system, rows in answers.items()}
        for system, rows in answers.items():
            first = next(iter(answers))
            if pair := first_difference(answers[first], rows):
                return f"{self.name}: {first} has `{pair[0]}` where {system} has `{pair[1]}`"
        return None


def read_queries(path: Path) -> list[Query]:
    rows = (line.split("\t") for line in path.read_text().splitlines()[1:])
    # The last field is the peers' spelling, or the query itself where there is no other.
    return [Query(fields[0], fields[1], fields[2], fields[-1]) for fields in rows]


QUERIES = read_queries(WORKLOAD / "queries.tsv") + read_queries(WORKLOAD / "events.tsv")


def workload_query(name: str) -> Query:
    return next(query for query in QUERIES if query.name == name)


def tables_of(queries: list[Query]) -> list[Table]:
    return list(dict.fromkeys(table for query in queries for table in query.tables))
