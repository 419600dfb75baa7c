"""One module per suite. Each prints Markdown tables from ``run(data)``."""
