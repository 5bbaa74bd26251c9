//! What every connection shares, to a cluster or to a chart's source: which proxy it takes, and whom it trusts.

pub mod proxy;
pub mod tls;

/// The innermost message. The layers above it only say "client error", or repeat the address.
pub fn root_cause(error: &dyn std::error::Error) -> String {
    let message = error.source().map_or_else(|| error.to_string(), root_cause);
    message.split(" (os error").next().unwrap_or_default().to_owned()
}
