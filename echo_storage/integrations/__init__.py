"""One thin module for each framework, which needs the extra of its name, and the private parts that they use."""
