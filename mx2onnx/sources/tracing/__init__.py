"""Getting a graph out of Python code: a Gluon block, here or in another interpreter."""
