"""Files, locks, devices, threads and progress: what the engine needs of the machine."""
