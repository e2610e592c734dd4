"""The root of every error that a user can cause and mend."""


class NextclickError(Exception):
    """Its message is written for the user: the cause, then what to do about it."""


class StoreError(NextclickError):
    """A version is missing, damaged or unfit to go live, or the store cannot be written."""
