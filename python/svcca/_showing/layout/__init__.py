"""What goes where in a figure, in plain NumPy, so that `svcca.plot` and the report agree."""
