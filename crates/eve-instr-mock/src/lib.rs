#![doc = include_str!("../README.md")]

mod events;
mod http;
mod prefix;
mod reply;
mod request;
mod rules;
mod server;
mod service;

pub use reply::Reply;
pub use request::{Api, Message, Request};
pub use server::{Builder, MockModel};
