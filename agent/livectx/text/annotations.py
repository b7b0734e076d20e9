"""The lines by which a program asks GitHub Actions to show a message, on a line of a file or on the whole run."""

# With these escaped, no text can end its field or begin a command of its own.
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def annotation(level: str, message: str, **properties: object) -> str:
    fields = ",".join(f"{name}={str(value).translate(_IN_PROPERTY)}" for name, value in properties.items())
    return f"::{level}{' ' if fields else ''}{fields}::{message.translate(_IN_MESSAGE)}"
