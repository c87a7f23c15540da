"""Cameras, streams, and video files that play like one."""
