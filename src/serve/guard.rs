//! Access control: bearer-token authentication, and a `Host` check against DNS rebinding.

use std::net::IpAddr;

use hyper::{
    StatusCode,
    header::{AUTHORIZATION, HOST},
    http::{request::Parts, uri::Authority},
};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::response::HttpError;

/// There is no rate limit, so only the token's length protects against guessing.
const MIN_TOKEN_LENGTH: usize = 16;

pub struct Guard {
    is_loopback: bool,
    /// SHA-256 digests have a fixed length, so the comparison does not leak the token's length.
    token_digest: Option<[u8; 32]>,
}

impl Guard {
    /// Requires a `token` unless `address` is a loopback address. The caller prefixes the error message with the
    /// name of the token's variable.
    pub fn new(address: IpAddr, token: Option<&str>) -> Result<Self, String> {
        let (is_loopback, token) = (address.to_canonical().is_loopback(), token.map(str::trim));
        match token {
            None if !is_loopback => Err(format!("must be set, because {address} is not a loopback address")),
            Some(token) if token.len() < MIN_TOKEN_LENGTH || !token.bytes().all(|byte| byte.is_ascii_graphic()) => {
                Err(format!("must be at least {MIN_TOKEN_LENGTH} printable ASCII characters, with no spaces"))
            }
            _ => Ok(Self { is_loopback, token_digest: token.map(|token| Sha256::digest(token).into()) }),
        }
    }

    pub fn has_token(&self) -> bool {
        self.token_digest.is_some()
    }

    pub fn authorize_request(&self, head: &Parts) -> Result<(), HttpError> {
        // DNS rebinding: a web page could resolve its own host name to 127.0.0.1, and then read the responses.
        let header_hosts = head.headers.get_all(HOST).iter().map(|host| Authority::try_from(host.as_bytes()).ok());
        let mut hosts = header_hosts.chain(head.uri.authority().cloned().map(Some));
        if self.is_loopback && !hosts.all(|host| host.is_some_and(|host| is_loopback_host(host.host()))) {
            return Err(HttpError::new(
                StatusCode::FORBIDDEN,
                "the Host header must be localhost or a loopback address",
            ));
        }
        let Some(expected_digest) = &self.token_digest else { return Ok(()) };
        let authorization = head.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        match authorization.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) {
            Some((_, token)) if Sha256::digest(token.trim())[..].ct_eq(expected_digest).into() => Ok(()),
            _ => Err(HttpError::new(
                StatusCode::UNAUTHORIZED,
                "the token is missing or wrong; send it as `Authorization: Bearer TOKEN`",
            )),
        }
    }
}

fn is_loopback_host(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.to_canonical().is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn non_loopback_server_checks_token_and_ignores_host() {
        let (token, any_address) = ("0123456789abcdef", IpAddr::from([0; 4]));
        assert!(Guard::new(any_address, None).is_err() && Guard::new(any_address, Some("")).is_err());
        let guard = Guard::new(any_address, Some(token)).unwrap();
        let is_authorized = |authorization: &str| {
            let request = hyper::Request::get("/").header(HOST, "shop.example").header(AUTHORIZATION, authorization);
            guard.authorize_request(&request.body(()).unwrap().into_parts().0).is_ok()
        };
        assert!(is_authorized(&format!("Bearer {token}")) && is_authorized(&format!("bearer {token}")));
        assert!(!is_authorized(token) && !is_authorized("Bearer ") && !is_authorized(&format!("Bearer {token}0")));
    }
}
