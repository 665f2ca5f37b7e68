"""Network files: HUGIN, BIF, XMLBIF and GeNIe, and case files."""
