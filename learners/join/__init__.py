"""The join: examples meet their labels by id and time. It knows nothing of features or learners."""
