"""Identifying many files without a daemon."""
