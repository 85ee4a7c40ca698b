"""What users made: saved studies, edits, runs, jobs, pins and views."""
