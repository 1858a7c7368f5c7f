class HeadroomError(Exception):
    """A failure that the user can fix. Its message is one line with the cause and the fix."""


class RefusalError(Exception):
    """Why a request was not carried out, as the API answers it."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status, self.code = status, code
