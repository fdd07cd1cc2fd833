//! Kernels for the cooperation tests.
