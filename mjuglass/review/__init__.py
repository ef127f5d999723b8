"""The local web page for looking through a dataset."""
