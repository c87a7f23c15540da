"""HTTP: metrics, health and the web page."""
