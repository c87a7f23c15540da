"""Pictures in, sightings out. No I/O and no clock, so a recording replays exactly."""
