"""de Bruijn graphs: building them, scoring their edges, and walking them."""
