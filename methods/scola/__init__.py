"""SCOLA: the sparse network behind a correlation matrix."""
