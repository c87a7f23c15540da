"""Measurements of accuracy, speed and endurance. `docs/figures.md` has the current results."""
