//! Finds the files that ctask embeds: the WIT, the SDK, the templates and the bundled plugins.
//!
//! A package cannot reach outside itself, so `cargo package` copies them in by following the links
//! in `shared/`. A checkout uses the originals, because git on Windows does not make links.

#![allow(
    clippy::disallowed_macros,
    reason = "cargo reads what a build script prints"
)]

fn main() {
    let is_packaged = std::path::Path::new("Cargo.toml.orig").exists();
    let (root, sdk_manifest) = if is_packaged {
        ("shared", "Cargo.toml.in")
    } else {
        ("..", "Cargo.toml")
    };
    println!("cargo::rustc-env=CTASK_SHARED={root}");
    println!("cargo::rustc-env=CTASK_SDK_MANIFEST={sdk_manifest}");
    println!("cargo::rustc-check-cfg=cfg(packaged)");
    if is_packaged {
        println!("cargo::rustc-cfg=packaged");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
