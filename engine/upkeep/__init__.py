"""Looking after a project and an installation: damage, disk space and what is missing."""
