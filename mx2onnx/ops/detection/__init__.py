"""Object detection: boxes, anchors, suppression and pooling over regions."""
