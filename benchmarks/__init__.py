"""Measurements of accuracy, speed and endurance. `docs/figures.md` has the current results."""

import os

# Before NumPy and OpenCV are imported, as the command does.
os.environ.update(OPENBLAS_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1", ORT_DISABLE_TELEMETRY="1")
