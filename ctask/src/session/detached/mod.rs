//! Sessions in tmux, which go on when nobody is attached.

mod adopt;
pub mod persistent;
