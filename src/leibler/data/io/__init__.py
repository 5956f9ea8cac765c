"""Reading and writing tables. `reader` lists the stages."""
