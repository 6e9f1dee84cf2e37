"""From a table to a fit."""
