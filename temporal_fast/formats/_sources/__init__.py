"""From paths to the bytes and text of files, folders and archives."""
