//! Runs sessions in tmux, where they go on when nobody is attached.

mod adopt;
pub mod pane;
pub mod persistent;
