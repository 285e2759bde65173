"""Split, ladder, frozen plan and results of a size study."""
