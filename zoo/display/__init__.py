"""Figures for a person: tables for a terminal, HTML and charts."""
