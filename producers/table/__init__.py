"""CSV files, as programs and spreadsheets save them."""

from producers.table.reader import CsvReader

__all__ = ["CsvReader"]
