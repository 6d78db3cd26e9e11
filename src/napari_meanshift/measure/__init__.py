"""From labels to numbers: tables, mean colours and classes."""
