"""Following faces over time, and the vote over a track."""
