"""A table of numbers as pandas keeps it in HDF5, in its "fixed" or its "table" layout, without needing pandas."""

import io
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import h5py
import numpy as np

from annotator.errors import UserError
from annotator.formats.archives import MAX_EXPANSION, MAX_FILE_BYTES
from annotator.formats.pickles import plain_values
from ml.pupil import Array

_MAX_PARTS = 2000  # levels of an index, blocks, or columns
_DOUBLE = struct.Struct("<d")

Key = tuple[str, ...]  # of a row or a column: its name on each level


class NumberTable(NamedTuple):
    columns: Sequence[Key]
    rows: Sequence[Key]
    values: Array


def read_hdf(content: bytes) -> NumberTable:
    try:
        with h5py.File(io.BytesIO(content), "r") as file:
            groups = [group for name in file if "pandas_type" in (group := _child(file, name)).attrs]
            if len(groups) != 1:
                raise UserError(f"it holds {len(groups)} tables of pandas, and should hold one")
            stored = _StoredTable(groups[0], min(MAX_FILE_BYTES, MAX_EXPANSION * len(content)))
            table = stored.appendable() if "table" in groups[0] else stored.fixed()
    except UserError:
        raise
    except Exception as error:  # HDF5 raises many types for damaged files.
        raise UserError(f"it is damaged, or no table of pandas ({str(error)[:120]}). Save it as CSV") from error
    if table.values.shape != (len(table.rows), len(table.columns)):
        raise UserError("its numbers do not fit its rows and columns. Save it as CSV")
    return table


def _child(group: Any, name: str) -> Any:
    """Return a member, unless it leads to another file, which may be anything on this machine."""
    if isinstance(group.get(name, getlink=True), h5py.HardLink):
        child = group[name]
        if not isinstance(child, h5py.Dataset) or not (child.external or child.is_virtual):
            return child
    raise UserError(f"its part {name[:40]!r} is missing, or is a link to other data")


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


class _StoredTable:
    def __init__(self, group: Any, most_bytes: int) -> None:
        self._group, self._bytes_left = group, most_bytes

    def fixed(self) -> NumberTable:
        rows, blocks = self._keys("axis1"), range(self._count("nblocks"))
        columns = [self._keys(f"block{number}_items") for number in blocks]
        values = [self._block(f"block{number}_values", len(rows), len(columns[number])) for number in blocks]
        return NumberTable([key for keys in columns for key in keys], rows, np.hstack(values))

    def appendable(self) -> NumberTable:
        records, attributes = self._array("table"), _child(self._group, "table").attrs
        columns: list[Key] = []
        blocks = [name for name in records.dtype.names or () if name != "index"]
        for block in blocks:
            names = list(map(_text, plain_values(attributes[f"{block}_kind"])))
            levels = len(names) // records.dtype[block].shape[0]
            columns += (tuple(names[start : start + levels]) for start in range(0, len(names), levels))
        rows = [(_text(key),) for key in records["index"].tolist()]
        return NumberTable(columns, rows, np.hstack([records[block].astype(float) for block in blocks]))

    def _count(self, name: str) -> int:
        if (count := int(self._group.attrs[name])) > _MAX_PARTS:
            raise UserError(f"its {name} is {count:,}, and the limit is {_MAX_PARTS:,}")
        return count

    def _array(self, name: str) -> Array:
        dataset = _child(self._group, name)
        self._bytes_left -= dataset.size * max(dataset.dtype.itemsize, _DOUBLE.size)
        if self._bytes_left < 0:
            raise UserError(f"it unpacks to over {MAX_EXPANSION} times its size, or to over {MAX_FILE_BYTES:,} bytes")
        is_empty = dataset.size == 1 and "shape" in dataset.attrs  # pandas then writes one stand-in value.
        return np.empty(0, int) if is_empty else dataset[()]

    def _keys(self, axis: str) -> list[Key]:
        if _text(self._group.attrs[f"{axis}_variety"]) != "multi":
            return [(name,) for name in self._names(axis)]
        levels = []
        for level in range(self._count(f"{axis}_nlevels")):
            names = [*self._names(f"{axis}_level{level}"), ""]  # The code -1 stands for no name.
            levels.append([names[code] for code in self._array(f"{axis}_label{level}").tolist()])
        return list(zip(*levels, strict=True))

    def _names(self, name: str) -> list[str]:
        if (names := self._array(name)).dtype == object:
            raise UserError("its rows or columns are named with both texts and numbers. Save it as CSV")
        return list(map(_text, names.tolist()))

    def _block(self, name: str, height: int, width: int) -> Array:
        if (values := self._array(name)).dtype != object:
            return values.astype(float) if height else np.empty((0, width))
        # Columns of Python objects, as older labelling tools left them, are pickled. NumPy's floats are then bytes.
        found = plain_values(values[0].tobytes())
        cells = [_DOUBLE.unpack(v)[0] if isinstance(v, bytes) and len(v) == _DOUBLE.size else v for v in found]
        if len(numbers := [cell for cell in cells if isinstance(cell, float)]) != height * width:
            raise UserError("some of its cells hold other things than decimal numbers. Save it as CSV")
        return np.reshape(numbers, (height, width))


def write_hdf(name: str, table: NumberTable, column_levels: Sequence[str]) -> bytes:
    """Return a file with the table under this name, in the "fixed" layout."""
    content = io.BytesIO()
    with h5py.File(content, "w") as file:
        group = file.create_group(name)
        _describe(group, pandas_type="frame", pandas_version="0.15.2", encoding="UTF-8", ndim=2, nblocks=1)
        _write_keys(group, "axis0", table.columns, column_levels)
        _write_keys(group, "axis1", table.rows, [None] * len(table.rows[0]))
        _describe(group, block0_items_variety="multi", block0_items_nlevels=len(column_levels))
        for member in [member for member in group if member.startswith("axis0")]:
            group[member.replace("axis0", "block0_items")] = group[member]
        _describe(group.create_dataset("block0_values", data=table.values), transposed=1)
    return content.getvalue()


def _write_keys(group: Any, axis: str, keys: Sequence[Key], titles: Sequence[str | None]) -> None:
    layout: dict[str, str | int] = {f"{axis}_variety": "multi", f"{axis}_nlevels": len(titles)}
    _describe(group, **layout)
    for level, (title, names) in enumerate(zip(titles, zip(*keys, strict=True), strict=True)):
        distinct, codes = np.unique([name.encode() for name in names], return_inverse=True)
        named = {"name": title} if title else {}
        _describe(group.create_dataset(f"{axis}_level{level}", data=distinct), kind="string", **named)
        group.create_dataset(f"{axis}_label{level}", data=codes)


def _describe(node: Any, **attributes: str | int) -> None:
    for name, value in attributes.items():
        # PyTables gives pandas a text only for UTF-8 of a fixed length.
        node.attrs.create(name, value, dtype=h5py.string_dtype("utf-8", len(value)) if isinstance(value, str) else None)
