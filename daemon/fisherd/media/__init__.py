"""Reading picture and video files."""
