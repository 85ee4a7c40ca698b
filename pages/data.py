from cellecm_core.ui.frame import heading

heading("What did I load, and was it read correctly?")
