"""Training the note and hit networks on synthetic performances, whose notes and hits are known."""
