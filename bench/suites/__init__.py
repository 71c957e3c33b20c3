"""The subcommands. Each has a module of its name with `run(options)`."""
