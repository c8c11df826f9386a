"""The resident engine, as two processes.

The server owns the port, the job folder, MIDI and the queue. It runs on one thread and loads no torch, so it answers at
once whatever the model is doing. The worker holds the engine and its models, and is replaced if it dies.
"""
