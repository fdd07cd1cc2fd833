//! The two forms in which users get the crates. Both hold uncommitted changes too.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use xshell::Shell;

use crate::workspace::{LIBRARIES, Workspace, select};

/// What outlasts the projects, so that their dependencies are built once.
pub fn cache(workspace: &Workspace) -> PathBuf {
    workspace.target_dir().join("outside")
}

/// Packages the crates, and unpacks them in `dir`. Returns the name and the folder of each.
pub fn unpack_packages(workspace: &Workspace, dir: &Path) -> Result<Vec<(&'static str, String)>> {
    // Older Cargos cannot package a crate whose dependencies are unpublished.
    workspace
        .pinned_cargo("package")?
        // The project that uses them is the verification.
        .args(["--allow-dirty", "--no-verify"])
        .args(select(LIBRARIES))
        .env("CARGO_TARGET_DIR", cache(workspace))
        .run()?;
    std::fs::create_dir_all(dir)?;
    let unpack = |&name| {
        let folder = format!("{name}-{}", workspace.package(name)?.version);
        let archive = cache(workspace).join(format!("package/{folder}.crate"));
        // All packages have the same old date, so Cargo would take an earlier build for fresh.
        let tar = workspace.command("tar").args(["--touch", "-xzf"]);
        tar.arg(archive).arg("-C").arg(dir).quiet().run()?;
        for file in ["LICENSE-APACHE", "LICENSE-MIT", "README.md"] {
            let text = |dir: &Path| std::fs::read(dir.join(file)).ok();
            let packaged = text(&dir.join(&folder));
            ensure!(
                packaged.is_some() && packaged == text(workspace.root()),
                "{folder}.crate lacks the workspace's {file}"
            );
        }
        Ok((name, folder))
    };
    LIBRARIES.iter().map(unpack).collect()
}

/// Makes a repository whose one commit is the working tree, and returns its URL.
pub fn commit_working_tree(workspace: &Workspace) -> Result<String> {
    let repository = cache(workspace).join("repository");
    Shell::new()?.remove_path(&repository)?;
    let git = |args: &[&str]| {
        let git = workspace
            .command("git")
            .args(args)
            .env("GIT_DIR", &repository)
            .env("GIT_WORK_TREE", workspace.root())
            // Set within a git hook, it names the index of the user's own repository.
            .env_remove("GIT_INDEX_FILE")
            .env("GIT_CONFIG_GLOBAL", "/dev/null");
        // The same tree gives the same commit, which Cargo need not build again.
        let git = ["AUTHOR", "COMMITTER"].iter().fold(git, |git, role| {
            git.env(format!("GIT_{role}_NAME"), "xtask")
                .env(format!("GIT_{role}_EMAIL"), "")
                .env(format!("GIT_{role}_DATE"), "@0 +0000")
        });
        git.quiet().run()
    };
    git(&["init", "--quiet"])?;
    git(&["add", "--all"])?;
    git(&["commit", "--quiet", "--message=The working tree"])?;
    Ok(format!("file://{}", repository.display()))
}
