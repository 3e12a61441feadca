"""The networks of mixed-archive daters that were stored in format version 1.

They read an annotated excerpt of each text. They are loaded, fine-tuned and saved, but new daters
have the faster members of `word_networks` in their place.
"""
