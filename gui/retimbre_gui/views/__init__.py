"""The four views, their panels, and the window around them."""
