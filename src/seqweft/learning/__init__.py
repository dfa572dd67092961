"""Networks, labelling and training. The only package that imports PyTorch."""
