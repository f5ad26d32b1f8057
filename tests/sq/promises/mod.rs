//! What every command prints and exits with. Scripts rely on it, so a snapshot may gain a field and never lose one.

mod models;
mod orders;
mod programs;
mod settings;
