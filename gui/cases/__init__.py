"""The Cases screen: the worklist, the labelling bar, and the export and second-reader dialogs."""
