"""The HTML report: its templates and plots."""
