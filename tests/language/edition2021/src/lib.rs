//! Constructs once more, in edition 2021 and with `cancel-device` under another name.

#![cfg(test)]

#[path = "../../tests/language/constructs/temporaries.rs"]
mod temporaries;
