"""What the verbs return: printing, tables and saving."""
