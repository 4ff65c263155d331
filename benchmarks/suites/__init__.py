"""Each suite sets up its own tables and reports its own figures."""
