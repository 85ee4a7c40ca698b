"""The matrix as its biologists measure it: amounts, fibres, boundaries and distances."""
