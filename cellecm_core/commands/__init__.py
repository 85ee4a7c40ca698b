"""The subcommands that are no analysis, each a `COMMAND` with `add_arguments` and `execute`."""
