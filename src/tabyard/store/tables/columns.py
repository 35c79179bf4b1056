"""The column types and expressions that the tables share."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    DateTime,
    Dialect,
    Integer,
    Interval,
    MetaData,
    TypeDecorator,
    cast,
    func,
    type_coerce,
)

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
    }
)


# SQLite numbers rows only in a column of exactly this type, which is 64 bits there.
Serial = BigInteger().with_variant(Integer, "sqlite")


class Moment(TypeDecorator[datetime]):
    """A time in UTC. SQLite keeps no zone, so it is dropped on writing and put back on reading."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def database_time(later: float = 0) -> ColumnElement[datetime]:
    """PostgreSQL's own clock, on which all machines agree."""
    moment = func.timezone("UTC", func.statement_timestamp()) + cast(timedelta(seconds=later), Interval)
    return type_coerce(moment, Moment)
