"""JavaScript, on Node.js."""
