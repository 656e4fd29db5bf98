"""The only code that knows Bambi's internals."""
