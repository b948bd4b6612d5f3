"""Columns that a booster gets besides the table's own. A file per recipe; `recipes.py` lists them."""
