"""Trees and compiled kernels that find and count neighbours."""
