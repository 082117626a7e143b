"""How pairs are held in Arrow columns, and the kernels that sort, group and hash them."""
