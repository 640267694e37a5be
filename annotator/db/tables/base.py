"""What all tables share."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, ClassVar

from sqlalchemy import JSON, Double, Enum, Index, MetaData, text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column


def now() -> datetime:
    """Stored times are UTC."""
    return datetime.now(UTC).replace(tzinfo=None)


class Record(DeclarativeBase):
    # SQLite alters a table by copying it, which needs every constraint to have a name.
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        float: Double,
        dict[str, Any]: JSON(none_as_null=True),
        StrEnum: Enum(StrEnum, native_enum=False, length=16, values_callable=lambda members: list(map(str, members))),
    }
    id: Mapped[int] = mapped_column(primary_key=True, sort_order=-1)


def partial_index(name: str, condition: Any, *columns: str, unique: bool = False) -> Index:
    where = text(condition) if isinstance(condition, str) else condition
    return Index(name, *columns, unique=unique, sqlite_where=where, postgresql_where=where)
