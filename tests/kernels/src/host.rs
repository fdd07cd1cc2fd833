//! Kernels for the host tests.
