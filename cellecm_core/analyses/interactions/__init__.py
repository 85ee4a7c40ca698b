"""Which labels attract or avoid each other."""
