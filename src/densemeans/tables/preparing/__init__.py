"""From typed columns to a matrix fit for distances."""
