"""`words`: a vocoder after the synth, which gives what is played the vowels and consonants of a voice."""
