"""What every command shares: argument types, tables, and errors as one line."""
