"""Who came: history, and the pictures of recent sightings."""
