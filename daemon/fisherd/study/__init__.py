"""Evaluation, the textbook study, and their reports."""
