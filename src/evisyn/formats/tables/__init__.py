"""Users' tables: delimited text, workbooks and data frames."""
