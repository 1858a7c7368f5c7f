class HeadroomError(Exception):
    """A failure that the user can fix. Its message is one line with the cause and the fix."""
