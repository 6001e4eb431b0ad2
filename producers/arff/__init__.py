"""Weka's ARFF format, with the labels declared as MEKA, Mulan or Clus declares them."""

from producers.arff.reader import ArffReader
from producers.arff.writer import write

__all__ = ["ArffReader", "write"]
