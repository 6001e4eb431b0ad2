"""CSV files, as programs and spreadsheets save them."""
