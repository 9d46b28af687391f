//! Clients for model APIs.
