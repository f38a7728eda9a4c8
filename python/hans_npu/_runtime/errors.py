"""The errors that Python code defines. CorruptDataError comes from `_core`."""


class WrongBaseError(ValueError):
    """A delta was given a base other than the one that it was made against.

    Args:
        message: What is wrong.
        index: The delta's place in the list that was given. It is kept as `error.index`.
    """

    __module__ = "hans_npu"

    def __init__(self, message: str, index: int = 0) -> None:
        super().__init__(message)
        self.index = index

    @classmethod
    def about(cls, name: str, index: int = 0) -> "WrongBaseError":
        """Make the error for an argument called `name` that holds the wrong values."""
        return cls(
            f"{name} does not have the values that the delta was made from: it is another tensor, "
            "it has missed an update, or it has had this one already",
            index,
        )
