"""The report: which analyses it knows, their methods, coded names, and the HTML file."""
