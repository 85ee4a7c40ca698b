"""Model cards, and matching a new cohort to one."""
