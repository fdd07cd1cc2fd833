//! The exact packages that make up each tool.

use rattler_conda_types::Subdir;
use sha2::{Digest, Sha256};

/// Packages that are unpacked into one folder.
pub struct Tool {
    pub name: &'static str,
    pub packages: &'static [Package],
}

/// A file on conda-forge.
pub struct Package {
    pub subdir: Subdir,
    pub file: &'static str,
    pub sha256: &'static str,
}

impl Tool {
    /// A folder name that changes with the pins.
    pub fn folder(&self) -> String {
        let hashes: String = self.packages.iter().map(|package| package.sha256).collect();
        format!(
            "{}-{}",
            self.name,
            hex::encode(&Sha256::digest(hashes)[..4])
        )
    }
}

/// The workspace's `rust-version`. The host's `std` serves the build scripts and macros of device crates.
/// `core` for the GPU is built from `rust-src`.
pub const RUST: Tool = Tool {
    name: "rust",
    packages: &[
        Package {
            subdir: Subdir::Linux64,
            file: "rust-1.96.0-h53717f1_0.conda",
            sha256: "d084a53a1ce2cea8d6f9cf45108e516a629118dd3f8fb3113d87d1dcd3eea669",
        },
        Package {
            subdir: Subdir::NoArch,
            file: "rust-std-x86_64-unknown-linux-gnu-1.96.0-h2c6d0dc_0.conda",
            sha256: "e8c453fc331eedd6b7a02356d177802a2c03b0bc6490d86c0e63c15ef172d53f",
        },
        Package {
            subdir: Subdir::NoArch,
            file: "rust-src-1.96.0-unix_0.conda",
            sha256: "36d92abd857438ed57261ab633ee5358c0e9be2cfa3862dbe60b158feb460382",
        },
    ],
};

pub const PTXAS: Tool = Tool {
    name: "ptxas",
    packages: &[Package {
        subdir: Subdir::Linux64,
        file: "cuda-nvcc-tools-13.0.88-he02047a_0.conda",
        sha256: "b9cd738b3bb8eeba112c423acc3a922a6526ed6b7c72d1857cf3ade55073dc76",
    }],
};

/// With the headers for cooperative groups.
pub const NVRTC: Tool = Tool {
    name: "nvrtc",
    packages: &[
        Package {
            subdir: Subdir::Linux64,
            file: "cuda-nvrtc-13.0.88-hecca717_0.conda",
            sha256: "e84b749251df8111359420c313b800fa896d18d44c07c7c3eec1abd155bb6b69",
        },
        Package {
            subdir: Subdir::NoArch,
            file: "cuda-cudart-dev_linux-64-13.0.96-h376f20c_0.conda",
            sha256: "9730992d8a9696cb740420a40340e8ae142e26ec42e0cb3a74c6bfb9f3d43d75",
        },
        Package {
            subdir: Subdir::NoArch,
            file: "cuda-cccl_linux-64-13.0.85-ha770c72_0.conda",
            sha256: "a6e372858d440e3adcea6902a013f9e5df5794ac414532bf21340919565406fc",
        },
    ],
};

pub const DRIVER_STUB: Tool = Tool {
    name: "libcuda-stub",
    packages: &[Package {
        subdir: Subdir::NoArch,
        file: "cuda-driver-dev_linux-64-13.0.96-h376f20c_0.conda",
        sha256: "00baf846f6e109df717f8b1602118ad1c46e3ba9b1864d676e420e3544d416ac",
    }],
};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pinned_rust_is_the_oldest_that_the_manifests_allow() {
        let promised = concat!("-", env!("CARGO_PKG_RUST_VERSION"), ".0-");
        for Package { file, .. } in RUST.packages {
            assert!(file.contains(promised), "{file}");
        }
    }
}
