"""From the tables and columns that users pass to the numbers that the core reads."""
