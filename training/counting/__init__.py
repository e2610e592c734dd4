"""Tables counted from the clicks: the global graph, co-visits and popularity."""
