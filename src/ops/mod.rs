//! What people do to orders. The command line and the server only read the request, and word the answer.

pub mod approvals;
pub mod family;
pub mod pending;
pub mod reconcile;
pub mod resume;
pub mod retry;
pub mod review;
pub mod schedules;
pub mod scheduling;
pub mod workers;
