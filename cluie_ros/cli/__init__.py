"""The `cluie` command: a module a subcommand, each with `configure(parser)` and `run(arguments)`."""
