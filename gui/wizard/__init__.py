"""The wizard that sets up a study."""
