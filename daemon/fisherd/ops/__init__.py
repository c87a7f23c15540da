"""Setting up and checking an installation: systemd, the doctor and the demo."""
