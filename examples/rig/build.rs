//! Under the feature `nvvm`, compiles the device crates with Rust-CUDA.

fn main() {
    #[cfg(feature = "nvvm")]
    {
        let out = std::path::PathBuf::from(std::env::var_os("OUT_DIR").expect("Cargo sets it"));
        for (name, folder) in [
            ("examples", "../kernels"),
            ("tests", "../../tests/kernels"),
            ("bench", "../bench/kernels"),
        ] {
            cuda_builder::CudaBuilder::new(folder)
                .build_args(&["--features", "cuda-std"])
                .copy_to(out.join(name).with_extension("ptx"))
                .build()
                .expect("the kernels compile");
        }
        for dependency in ["../prelude", "../../cancel-device", "../../cancel-macros"] {
            println!("cargo::rerun-if-changed={dependency}");
        }
        println!("cargo::rustc-env=CANCEL_PTX_DIR={}", out.display());
    }
    println!("cargo::rerun-if-changed=build.rs");
}
