"""Reading tables, analysis files and saved fits."""
