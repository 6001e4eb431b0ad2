"""CSV files, as programs and spreadsheets save them."""

from isoup.producers.table.reader import CsvReader

__all__ = ["CsvReader"]
