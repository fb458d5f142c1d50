"""From a request to answered links."""
