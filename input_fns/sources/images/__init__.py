"""Images: IDX files, folders with one subfolder per class, and pictures without labels."""
