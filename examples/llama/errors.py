"""How the example refuses a model or an input."""


class ModelError(Exception):
    """The model cannot be run, or not on this input. The message is for the user."""


def require(what: str, value: object, *supported: object) -> None:
    if value not in supported:
        known = ", ".join(str(each) for each in supported)
        raise ModelError(f"the model's {what} is {value!r}, but this program runs only {known}")
