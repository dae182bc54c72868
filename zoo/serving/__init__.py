"""Answers with an export: in this process, or as a server."""
