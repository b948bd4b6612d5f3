"""From a file or frame to typed, audited and split rows."""
