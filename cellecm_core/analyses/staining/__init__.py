"""How evenly the cohort was stained, and what was corrected."""
