"""The error for data that cannot be analysed."""


class DataError(ValueError):
    """The data cannot be analysed as asked. The message names the channel, the cause and the remedy."""
