"""Where fits run, and the clock that times them. Importing it loads no heavy library."""
