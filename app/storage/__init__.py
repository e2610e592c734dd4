"""What the service keeps in Redis: sessions, the event log and the stock."""
