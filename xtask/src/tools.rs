//! Pinned tools from conda-forge, installed on first use.

mod conda;
mod pins;

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use self::pins::Tool;

/// The folder that holds the tools.
pub struct Tools {
    dir: PathBuf,
}

/// NVIDIA's stand-in for the driver library, in which every call fails.
pub struct DriverStub {
    /// A `CUDA_LIBRARY_PATH` against which cust links.
    pub link_root: PathBuf,
    /// A folder for the loader's path. The linked folder has no `libcuda.so.1`, so it can never
    /// hide a real driver.
    pub load_dir: PathBuf,
}

impl Tools {
    pub fn new(dir: PathBuf) -> Self {
        Self { dir }
    }

    /// The oldest Rust that the crates support. It has the standard library's source, so it compiles for the
    /// GPU and any other target.
    pub fn rust_bin(&self) -> Result<PathBuf> {
        Ok(self.install(&pins::RUST, |_| Ok(()))?.join("bin"))
    }

    pub fn ptxas(&self) -> Result<PathBuf> {
        Ok(self.install(&pins::PTXAS, |_| Ok(()))?.join("bin/ptxas"))
    }

    /// A toolkit that has only NVRTC in `lib`, and headers in `include`.
    pub fn nvrtc(&self) -> Result<PathBuf> {
        Ok(self
            .install(&pins::NVRTC, |_| Ok(()))?
            .join("targets/x86_64-linux"))
    }

    pub fn driver_stub(&self) -> Result<DriverStub> {
        let root = self.install(&pins::DRIVER_STUB, |root| {
            // cust's build script searches `lib64/stubs`.
            symlink("targets/x86_64-linux/lib", root.join("lib64"))?;
            fs::create_dir(root.join("load"))?;
            symlink("../lib64/stubs/libcuda.so", root.join("load/libcuda.so.1"))?;
            Ok(())
        })?;
        Ok(DriverStub {
            load_dir: root.join("load"),
            link_root: root,
        })
    }

    fn install(&self, tool: &Tool, arrange: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        ensure!(
            cfg!(all(target_os = "linux", target_arch = "x86_64")),
            "the pinned tools run on x86-64 Linux only"
        );
        self.create_once(&tool.folder(), |root| {
            for package in tool.packages {
                conda::install(package, root)?;
            }
            arrange(root)
        })
        .with_context(|| format!("cannot install {} in {}", tool.name, self.dir.display()))
    }

    /// Returns the folder `name`, which `fill` makes if it is missing. It appears whole or not at all.
    fn create_once(&self, name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let folder = self.dir.join(name);
        if folder.exists() {
            return Ok(folder);
        }
        fs::create_dir_all(&self.dir)?;
        let lock = File::create(self.dir.join(".lock"))?;
        lock.lock()?;
        // Another process may have made it while this one waited for the lock.
        if !folder.exists() {
            let partial = self.dir.join(".partial");
            if partial.exists() {
                fs::remove_dir_all(&partial)?;
            }
            fs::create_dir(&partial)?;
            fill(&partial)?;
            fs::rename(&partial, &folder)?;
        }
        Ok(folder)
    }
}

#[cfg(test)]
mod tests {
    use anyhow::bail;

    use super::*;

    #[test]
    fn failed_install_leaves_no_trace_in_the_next() -> Result<()> {
        let dir = xshell::Shell::new()?.create_temp_dir()?;
        let tools = Tools::new(dir.path().into());
        let failed = tools.create_once("tool", |root| {
            fs::write(root.join("half"), "")?;
            bail!("interrupted")
        });
        assert!(failed.is_err());

        let root = tools.create_once("tool", |root| Ok(fs::write(root.join("whole"), "")?))?;
        assert!(root.join("whole").exists() && !root.join("half").exists());
        assert_eq!(tools.create_once("tool", |_| bail!("ran twice"))?, root);
        Ok(())
    }
}
