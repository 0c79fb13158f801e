//! Tool catalogs and their ranking.

pub mod search;
