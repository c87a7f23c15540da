"""Where pictures come from: cameras, streams, video files and watched folders."""
