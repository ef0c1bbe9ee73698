"""Files: tables, analysis files, saved fits and exports."""
