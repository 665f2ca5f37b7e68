"""The BUGS language: text to syntax tree to graph."""
