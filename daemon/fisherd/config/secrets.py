"""Passwords that are kept out of the configuration file."""

import os
from pathlib import Path

from fisherd.config.settings import MqttSettings, SourceSettings
from fisherd.errors import ConfigError


def password_of(settings: SourceSettings | MqttSettings) -> str | None:
    path = settings.password_file
    if name := settings.password_credential:
        # Commands such as the doctor run outside the unit, and borrow the running service's.
        path = Path(
            os.environ.get("CREDENTIALS_DIRECTORY", "/run/credentials/fisherd.service"), name
        )
        if not os.path.exists(path):
            raise ConfigError(
                f"`password_credential` is {name!r}, but systemd passed no such credential. "
                f"Add LoadCredential={name}:FILE to the unit and start it, or use `password_file`."
            )
    if path is None:
        return None
    try:
        return path.read_text("utf-8-sig").rstrip("\r\n")
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        raise ConfigError(f"the password file {path} cannot be read: {cause}") from None
