//! Has the linker put the code that every broker runs side by side.
//!
//! Linux maps 64 KiB of a program around each page that is used, so scattered code would make
//! several megabytes of the tools and of unused features resident.

use std::{env, fs};

const SCRIPT: &str = "packaging/layout/broker.ld";

fn main() {
    println!("cargo::rerun-if-changed={SCRIPT}");
    let var = |name| env::var(name).unwrap_or_default();
    // The toolchain's own linkers read such scripts, but mold and gold do not.
    let has_other_linker =
        !var("RUSTC_LINKER").is_empty() || var("CARGO_ENCODED_RUSTFLAGS").contains("link");
    if var("CARGO_CFG_TARGET_OS") == "linux" && var("PROFILE") == "release" && !has_other_linker {
        // Cargo corrects a path in there when the checkout has been moved.
        let copy = var("OUT_DIR") + "/broker.ld";
        fs::copy(SCRIPT, &copy).expect("the linker script is part of the package");
        println!("cargo::rustc-link-arg-bins=-T{copy}");
    }
}
