"""The route agent's one task: the user's topics, merged by time, to `NAME.examples`."""
