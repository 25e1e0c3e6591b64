"""Arrays in, fitted arrays out. scikit-learn may fit; NumPy alone predicts."""
