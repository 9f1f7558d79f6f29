"""What the methods that factorise a weighted matrix share: LSA, PCA, factor analysis, NMF and pLSA."""
