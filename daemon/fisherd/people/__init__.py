"""Names, the people folder, and which of its photos are fit to enrol."""
