"""The compiled kernels. They read a plan, and know no names, files or frames."""
