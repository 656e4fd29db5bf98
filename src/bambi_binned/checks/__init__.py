"""Whether a model fits, is computed rightly, and hangs on an assumption."""
