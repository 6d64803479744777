"""The local HTTP API and the web page. `overlay.web.server.serve` starts both for an open peer."""
