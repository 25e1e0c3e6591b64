"""What the methods of the two papers share: their features, and ending in GMMs or an SVM."""
