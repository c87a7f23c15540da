"""PCA, LDA, KNN and the rejection threshold, in NumPy and SciPy alone."""
