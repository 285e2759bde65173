"""Each way in which people lay out a cohort, read into entries."""
