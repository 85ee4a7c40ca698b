"""A folder for each analysis; `registry` lists them."""
