"""Millrace from Python, under the names of PyFlink: see millrace.table."""
