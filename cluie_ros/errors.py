"""Errors that a user can act on."""


class CluieError(Exception):
    """The message says what was found, what was expected and what to do; commands print it alone."""


class UnavailableError(CluieError):
    """A back end can't run here, or can't run these weights; `auto` moves on to the next."""


class FrameError(CluieError, ValueError):
    """One picture is unusable; the next may be fine."""
