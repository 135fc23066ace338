"""Every network and its weights. `catalog` lists them."""
