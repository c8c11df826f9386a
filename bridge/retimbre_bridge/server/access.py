"""Keeping other accounts away from the engine. UDP names no user, so the owner's clients send a key."""

import secrets

from retimbre.errors import RetimbreError, writing_to
from retimbre_bridge.protocol import JobFolder, discard


class Key:
    """The secret that an OSC request must carry. New at each start, in a file that only the owner can read."""

    def __init__(self, folder: JobFolder) -> None:
        self.path = folder.key
        # It starts with a letter, or Max and Pure Data could take it for a number.
        self._secret = (secrets.choice("abcdef") + secrets.token_hex(16)[1:]).encode()
        with writing_to(self.path):
            self.path.unlink(missing_ok=True)
            self.path.touch(0o600, exist_ok=False)
            self.path.write_bytes(self._secret)

    def check(self, text: str | None) -> None:
        if text is None:
            raise RetimbreError("private", f"This needs the engine's key. Send the pair `key`, from {self.path}.")
        if not secrets.compare_digest(text.encode(errors="replace"), self._secret):
            raise RetimbreError("bad_key", f"That is not the key of this engine. Read {self.path} again.")

    def close(self) -> None:
        discard(self.path)
