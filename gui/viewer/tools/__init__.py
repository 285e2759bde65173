"""The tools that edit a mask by hand."""
