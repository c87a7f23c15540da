"""Rebuilds the networks and statistics in `fisherd/vision/weights`."""
