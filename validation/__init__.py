"""Long studies that test the package against known truths."""
