"""The one reader of tables: text, spreadsheets, MATLAB files, arrays and data frames.

It uses `base`.
"""

from fnc.data.reading import read_table
from fnc.data.table import Table

__all__ = ["Table", "read_table"]
