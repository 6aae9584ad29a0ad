//! Links the binary at a fixed address on Linux.
//!
//! Otherwise the loader relocates nearly 200,000 pointers at every start, which takes a sixth of a
//! small refresh. The price is that the program's own code is not placed at random; its heap, its
//! stacks and the libraries still are.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let is = |name, value: &str| std::env::var(name).is_ok_and(|found| found == value);
    let is_static =
        std::env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|all| all.contains("crt-static"));
    if is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu") && !is_static {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
