"""The four stages that every list passes through: candidates, scoring, rules and the page."""
