"""Weka's ARFF format, with the labels declared as MEKA, Mulan or Clus declares them."""
