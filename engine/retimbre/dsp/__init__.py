"""Signal processing: plain functions that know no preset and no setting."""
