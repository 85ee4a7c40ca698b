"""Charts, tissue views, their style, and the scripts that draw them."""
