"""Results as users see them: tables, sentences, figures and HTML."""
