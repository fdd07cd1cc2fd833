//! Downloads, checks and unpacks one conda-forge package.

use std::io::Cursor;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rattler_conda_types::{Channel, ChannelConfig};
use sha2::{Digest, Sha256};
use ureq::Agent;
use ureq::tls::{RootCerts, TlsConfig};
use zip::ZipArchive;

use super::pins::Package;

const PATIENCE: Option<Duration> = Some(Duration::from_secs(120));
const MAX_PACKAGE_BYTES: u64 = 1 << 30;

pub fn install(package: &Package, root: &Path) -> Result<()> {
    eprintln!("Downloading {}", package.file);
    let config = ChannelConfig::default_with_root_dir(PathBuf::new());
    let channel = Channel::from_name("conda-forge", &config);
    let url = channel.platform_url(package.subdir).join(package.file)?;
    let archive = download(url.as_str()).with_context(|| format!("cannot download {url}"))?;
    verify(package, &archive)?;
    unpack(package, &archive, root).with_context(|| format!("cannot unpack {}", package.file))
}

fn download(url: &str) -> Result<Vec<u8>> {
    // ring builds far faster than rustls's default provider.
    #[allow(
        deprecated,
        reason = "public, pinned files need no post-quantum secrecy"
    )]
    let crypto = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(crypto))
        .build();
    let config = Agent::config_builder()
        .tls_config(tls)
        .timeout_connect(PATIENCE)
        .timeout_per_read(PATIENCE)
        .build();
    let body = config.new_agent().get(url).call()?.into_body();
    Ok(body
        .into_with_config()
        .limit(MAX_PACKAGE_BYTES)
        .read_to_vec()?)
}

fn verify(package: &Package, archive: &[u8]) -> Result<()> {
    let Package { file, sha256, .. } = package;
    let found = hex::encode(Sha256::digest(archive));
    ensure!(
        found == *sha256,
        "{file} has SHA-256 {found}, not the pinned {sha256}"
    );
    Ok(())
}

/// `NAME.conda` is a zip archive that holds the package's files as `pkg-NAME.tar.zst`.
fn unpack(package: &Package, archive: &[u8], root: &Path) -> Result<()> {
    let name = package.file.trim_end_matches(".conda");
    let mut zip = ZipArchive::new(Cursor::new(archive))?;
    let files = zip.by_name(&format!("pkg-{name}.tar.zst"))?;
    Ok(tar::Archive::new(zstd::Decoder::new(files)?).unpack(root)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tools::pins::PTXAS;

    #[test]
    fn download_that_differs_from_its_pin_is_refused() {
        let error = verify(&PTXAS.packages[0], b"something else").unwrap_err();
        assert!(error.to_string().contains("not the pinned"));
    }
}
