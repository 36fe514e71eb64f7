"""The SQLite file of takes, cached slices and settings, and its import, export and backup."""
