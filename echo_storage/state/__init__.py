"""The small stores of an agent's home. Each is its own module, so that using one does not import the rest."""
