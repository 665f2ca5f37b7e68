"""What a verb is asked about, once its input has been read. A design's subject is in its folder."""
