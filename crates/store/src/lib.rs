//! Bennu's versioned column-family store on sled.

pub mod column;
pub mod rowkey;
pub mod value;
