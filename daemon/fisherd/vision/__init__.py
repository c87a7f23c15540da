"""From a picture to faces, chips and features."""
