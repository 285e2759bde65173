"""The slice and surface views, and the state that they share."""
