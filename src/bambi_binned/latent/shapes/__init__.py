"""One standard shape a module, with the families that use it."""
