"""Results in, figures out. Nothing here imports Streamlit."""
