"""Shared widgets and the tissue viewer: the only Streamlit imports in the package."""
