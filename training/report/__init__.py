"""Shows a fit: as one self-contained page, or as a Matplotlib figure.

`story` chooses the series, and `plot_data` gathers their rows and forecasts. `charts`, `rates`,
`capacities` and `checks` say what to show, and `drawing` draws it for `page` and `figure` alike.
"""
