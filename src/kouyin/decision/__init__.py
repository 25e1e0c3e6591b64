"""From any method's scores to an answer: pooling, hierarchy, calibration and abstention."""
