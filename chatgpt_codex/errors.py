"""The one error type. Anything else that escapes a call is a bug."""


class BridgeError(Exception):
    """A refusal or failure that the caller can act on.

    `code` is stable and machine-readable. `message` says what was wrong and what to do instead; when the owner
    may see it, it is an `i18n.Phrase`, so that the command line can show it in their language.
    """

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
