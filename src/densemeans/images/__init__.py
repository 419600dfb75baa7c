"""Reading, segmenting and writing images and volumes."""
