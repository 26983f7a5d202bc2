"""The one error that users see."""


class LipbeamError(Exception):
    """Bad input. The message is one line that names the file or value, the cause and what to do."""
