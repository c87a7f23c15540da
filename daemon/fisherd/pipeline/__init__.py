"""Pictures in, sightings out. It reads no clock, so a recording replays exactly."""
