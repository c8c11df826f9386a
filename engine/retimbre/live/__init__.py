"""The parts of a `Stream`: what a render takes from the whole clip, as running figures. It knows no device."""
