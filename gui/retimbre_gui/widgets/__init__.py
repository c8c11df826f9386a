"""Controls and displays that the views are built from."""
