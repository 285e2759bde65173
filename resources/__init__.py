"""Icon, stylesheet, report templates, recipe presets and the forecaster's constants."""
