"""One module per subcommand, each with a `COMMAND`: a summary, `add_arguments` and `execute`.

Steps are imported inside functions, so that `cellecm --help` is quick.
"""
