"""The local web app: parse, call the library, render. The browser keeps the user's work."""
