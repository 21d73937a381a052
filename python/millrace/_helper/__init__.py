"""The process that runs a job's Python functions. docs/contributing/helper-protocol.md has its messages."""
