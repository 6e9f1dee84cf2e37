"""The `growthcast` command: arguments in, text out."""
