//! Bennu's versioned column-family store on sled.
