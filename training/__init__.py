"""From click logs to published model versions."""
