"""Matplotlib figures, shared by notebooks, reports and the web app."""
