"""The methods. Each is one folder, and one row of `registry`."""
