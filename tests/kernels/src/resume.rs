//! Kernels for the resume tests.
