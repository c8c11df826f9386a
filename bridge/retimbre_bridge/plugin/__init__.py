"""The Python end of the VST3 plug-in: an engine of its own, which plays a `Stream` for each instance."""
