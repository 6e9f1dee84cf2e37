"""The exceptions that growthcast raises on purpose. The CLI prints them and exits with 2."""


class GrowthcastError(Exception):
    """Something that the caller can put right, with a message that says how."""


class UsageError(GrowthcastError, ValueError):
    """An option or a question that makes no sense for this table or model."""


class DataError(GrowthcastError, ValueError):
    """A table that cannot be read or fitted."""


class ModelError(GrowthcastError):
    """A model folder that cannot be opened or written."""
