"""Linear models for text and for very many labels, rehearsed from the lesson book."""
