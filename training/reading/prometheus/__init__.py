"""Reads a query's history from a Prometheus server, or from anything that has its HTTP API."""
