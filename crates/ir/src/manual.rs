//! Keeps the lists in `docs/functions.md` equal to those in the code.

#[test]
fn the_manual_lists_every_function() {
    const START: &str = "## Scalar functions";
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/functions.md");
    let manual = std::fs::read_to_string(path).unwrap();
    let (prose, _) = manual.split_once(START).unwrap();
    let current = format!(
        "{prose}{}\n{}",
        atoll_scalar::function_reference(),
        crate::bind::aggregate_reference()
    );
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, current).unwrap();
    } else {
        assert!(
            manual == current,
            "docs/functions.md is out of date: run `UPDATE_DOCS=1 cargo test the_manual`"
        );
    }
}
