"""A face-recognition daemon. The public API is `fisherd.client` and `fisherd.protocol`."""

__version__ = "0.2.0.dev0"
