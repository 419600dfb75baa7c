"""Finding the rows near a row: exactly, approximately, or among mixed values."""
