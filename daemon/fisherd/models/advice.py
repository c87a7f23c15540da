"""What to tell someone who could have better features."""

from fisherd.config.settings import Settings
from fisherd.vision import features


def sface_advice(settings: Settings) -> str | None:
    """Nothing for those who have SFace, or who chose their features or their model file."""
    chosen = settings.model or settings.recognition.features != "auto"
    if chosen or features.find_sface(settings.weights_folders):
        return None
    return (
        "The built-in features are in use. SFace is the better choice for a door: it names "
        "more turned and masked faces. To switch, run: fisherd models install"
    )
