"""What documents of running text have in common, whatever their format: runs, fields, lists, tables and notes."""
