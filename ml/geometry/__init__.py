"""Windows, masks, edges and ellipse fits."""
