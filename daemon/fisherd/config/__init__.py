"""The settings, and reading them from the TOML file and the flags."""
