//! The algorithms that fit models.

pub mod adaboost;
pub mod boosting;
pub mod cart;
pub mod forest;
pub mod model;
