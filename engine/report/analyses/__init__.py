"""The two papers' analyses, as sections for the report and the Curve screen."""
