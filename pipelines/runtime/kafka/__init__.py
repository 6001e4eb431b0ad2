"""The cluster: signing in, topics, rights, lag and reset."""
