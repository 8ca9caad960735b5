//! Generates bindings for the structures that differ between Slurm's releases, from the installed headers.

use std::env;
use std::path::PathBuf;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-env-changed=SLURM_INCLUDE_DIR");
    // The Makefile sets it, since upgraded headers can be older than the last build.
    println!("cargo::rerun-if-env-changed=SLURM_RELEASE");
    let output_directory = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let bindings = bindgen::builder()
        .header_contents("slurm_sys.h", "#include <slurm/slurmdb.h>\n#include <slurm/slurm_version.h>")
        .clang_args(env::var("SLURM_INCLUDE_DIR").map(|directory| format!("-I{directory}")))
        .allowlist_type("slurm_step_layout_t|slurm_conf_t|slurmdb_cluster_rec_t|task_dist_states")
        .allowlist_var("SLURM_(VERSION_NUMBER|DIST_.*|BATCH_SCRIPT|INTERACTIVE_STEP)")
        .prepend_enum_name(false)
        .clang_macro_fallback()
        .clang_macro_fallback_build_dir(&output_directory)
        .parse_callbacks(Box::new(bindgen::CargoCallbacks::new().rerun_on_header_files(false)))
        .generate()
        .expect("cannot read Slurm's headers: install them, or set SLURM_INCLUDE_DIR");
    std::fs::write(output_directory.join("slurm_sys.rs"), bindings.to_string()).expect("OUT_DIR is writable");
    // Slurm unloads plugins at exit, while a thread that has timed out may still run.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
}
