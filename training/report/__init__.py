"""Shows a fit: as one self-contained page, or as a Matplotlib figure.

`plot_data` gathers rows and forecasts, `charts` and `checks` say what to show of them, and
`drawing` draws that with Matplotlib, for `page` and `figure` alike.
"""
