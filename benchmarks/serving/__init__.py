"""The service under load, beside a plain build and an empty route."""
