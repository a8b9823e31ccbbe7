"""What all results share: tables that print, show in a notebook and turn into pandas frames."""

from __future__ import annotations

import html
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from strainwise.errors import needs_extra

if TYPE_CHECKING:
    import pandas as pd

    from strainwise.plumbing.provenance import Provenance

_SHOWN = 12  # rows in a repr
_EXACT = ("count", "crossings", "start", "end")


class Percent(float):
    """A fraction that a table shows as a percentage."""


class Exact(float):
    """A count or a time, which a table shows with all its digits."""


class AtLeast(float):
    """A lower bound, which a table shows as one."""


@dataclass(frozen=True, eq=False)
class _Columns(Sequence[Any]):
    """The rows of equally long arrays, made only when they are asked for."""

    arrays: Mapping[str, Any]

    def __len__(self) -> int:
        return len(next(iter(self.arrays.values())))

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return [self[row] for row in range(len(self))[at]]
        cells = ((key, plain(array[at])) for key, array in self.arrays.items())
        return [Exact(cell) if key in _EXACT else cell for key, cell in cells]


@dataclass(frozen=True, repr=False)
class Table:
    """Rows of plain values. Numbers stay numbers, and are rounded only when they are shown."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    @classmethod
    def of_columns(cls, arrays: Mapping[str, Any]) -> Table:
        """A table of NumPy arrays under their headings. It may have millions of rows."""
        return cls([*arrays], _Columns(arrays))

    def as_dict(self) -> dict[str, Any]:
        """Each column under its heading."""
        if isinstance(self.rows, _Columns):
            return dict(self.rows.arrays)
        return {key: [row[i] for row in self.rows] for i, key in enumerate(self.header)}

    def to_pandas(self) -> pd.DataFrame:
        """All rows as a frame."""
        with needs_extra("pandas", "A pandas frame"):
            import pandas as pd

        if isinstance(self.rows, _Columns):
            return pd.DataFrame(self.as_dict())
        rows = [[float(v) if isinstance(v, float) else v for v in row] for row in self.rows]
        return pd.DataFrame(rows, columns=list(self.header))

    def __str__(self) -> str:
        """Aligned plain text, never wrapped or cut, whatever the terminal's width."""
        return _aligned([self.header, *([shown(value) for value in row] for row in self.rows)])

    def __repr__(self) -> str:
        return _aligned([self.header, *self._first_rows()])

    def _repr_html_(self) -> str:
        lines = [("th", self.header), *(("td", row) for row in self._first_rows())]
        rows = ("".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row) for tag, row in lines)
        return f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"

    def _first_rows(self) -> list[list[str]]:
        rows = [[shown(value) for value in row] for row in self.rows[:_SHOWN]]
        more = [f"({len(self.rows)} rows)", *[""] * (len(self.header) - 1)]
        return [*rows, more] if len(self.rows) > _SHOWN else rows


class Result:
    """Gives a class with a main table its short repr, its HTML repr and `to_pandas`.

    A dataclass must be declared with `repr=False` to keep them.
    """

    provenance: Provenance | None = None
    """The call, files and warnings behind it, if a `traced` function made it."""

    def as_table(self) -> Table:
        """The main figures."""
        raise NotImplementedError

    def headline(self) -> str:
        """One line that says what this is."""
        return type(self).__name__

    def to_pandas(self) -> pd.DataFrame:
        """The main figures as a frame."""
        return self.as_table().to_pandas()

    def __repr__(self) -> str:
        return f"{self.headline()}\n{self.as_table()!r}"

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(self.headline())}</p>{self.as_table()._repr_html_()}"


def shown(value: object) -> str:
    """A table's cell as text."""
    if isinstance(value, Percent | Exact) and math.isfinite(value):
        return f"{value:.1%}" if isinstance(value, Percent) else f"{value:.12g}"
    if isinstance(value, AtLeast):
        return f"at least {value:.4g}"
    value = plain(value)
    if value is None:
        return "-"
    if isinstance(value, list):
        return " ".join(map(shown, value))
    text = f"{value:.4g}" if isinstance(value, float) else str(value)
    return text if text.isprintable() else repr(text)


def plain(value: Any) -> Any:
    """NumPy's numbers as Python's, and None where JSON has no spelling for a number."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _aligned(lines: Iterable[Sequence[str]]) -> str:
    lines = list(lines)
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    padded = (
        "  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)) for line in lines
    )
    return "\n".join(line.rstrip() for line in padded)
