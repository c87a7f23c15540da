"""Passwords that are kept out of the configuration file."""

import os
from pathlib import Path

from fisherd.errors import ConfigError
from fisherd.settings import MqttSettings, SourceSettings


def password_of(settings: SourceSettings | MqttSettings) -> str | None:
    path = settings.password_file
    if name := settings.password_credential:
        folder = os.environ.get("CREDENTIALS_DIRECTORY")
        if not folder:
            raise ConfigError(
                f"`password_credential` is {name!r}, but systemd passed no credentials. "
                f"Add LoadCredential={name}:FILE to the unit, or use `password_file`."
            )
        path = Path(folder, name)
    if path is None:
        return None
    try:
        return path.read_text("utf-8-sig").rstrip("\r\n")
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        raise ConfigError(f"the password file {path} cannot be read: {cause}") from None
